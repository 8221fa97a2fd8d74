/* An *address* is a GC pointer's bits in an integer or a plain pointer, which no scan updates. */
#include "pass/check/check.h"
#include "pass/ir/interior.h"
#include "pass/ir/placeholders.h"

namespace stackmap
{
namespace
{

/* A value, and whether the address in it has been kept across a safepoint. */
using Visit = PointerIntPair<const Value *, 1, bool>;

/* Follows each address forwards from its conversion, also through the module's own functions. */
class AddressChecker
{
  public:
    explicit AddressChecker(Job &job) : job(job), is_tagged(has_tagged_values(job.module))
    {
    }

    void follow(const Instruction &conversion);

  private:
    struct Step {
        const Value *address;
        const Use *crossing;     /* Null while it is fresh. */
        const Argument *came_by; /* Null unless it came into its function as this parameter. */
    };

    /* What comes by a parameter goes back only to the calls that have passed it. */
    struct Passage {
        SmallVector<Step> calls;
        SmallVector<const Use *> crossings_at_return;
    };

    Job &job;
    const bool is_tagged;
    DenseSet<std::pair<Visit, const Argument *>> visited;
    DenseMap<const Argument *, Passage> passages;
    SmallVector<Step> work;

    void reach(Step step);
    void pass_on(const Use &use, const Use *crossing, const Argument *came_by);
    std::string fault_of(const Use &use, const Use *crossing);
};

void AddressChecker::reach(Step step)
{
    if (visited.insert({{step.address, step.crossing != nullptr}, step.came_by}).second)
        work.push_back(step);
}

/* Where values are tagged, what indexes a C table is an immediate. */
bool is_index(const Use &use)
{
    const auto *step = dyn_cast<GetElementPtrInst>(use.getUser());
    return step && use.getOperandNo() && !isa<ConstantPointerNull>(step->getPointerOperand());
}

/* A struct's other members are no addresses, so one that is put in a struct is lost sight of. */
void AddressChecker::pass_on(const Use &use, const Use *crossing, const Argument *came_by)
{
    const auto *user = cast<Instruction>(use.getUser());
    if (const Argument *parameter = known_parameter(use)) {
        passages[parameter].calls.push_back({user, crossing, came_by});
        for (const Use *inside : passages[parameter].crossings_at_return)
            reach({user, crossing ? crossing : inside, came_by});
        reach({parameter, crossing, parameter});
    } else if (isa<ReturnInst>(user) && came_by) {
        /* It may have been stale on entry only for some of the calls. */
        bool is_inside = crossing && place_of(*crossing)->getFunction() == user->getFunction();
        passages[came_by].crossings_at_return.push_back(is_inside ? crossing : nullptr);
        for (Step call : passages[came_by].calls)
            reach({call.address, is_inside ? crossing : call.crossing, call.came_by});
    } else if (isa<ReturnInst>(user)) {
        for (const User *caller : user->getFunction()->users()) {
            if (isa<CallBase>(caller) &&
                known_callee(*cast<CallBase>(caller)) == user->getFunction())
                reach({caller, crossing, nullptr});
        }
    } else if (keeps_address(use) && !isa<InsertValueInst>(user) && !(is_tagged && is_index(use))) {
        reach({user, crossing, came_by});
    }
}

std::string AddressChecker::fault_of(const Use &use, const Use *crossing)
{
    const auto *user = cast<Instruction>(use.getUser());
    bool is_pointer = use->getType()->isPtrOrPtrVectorTy();
    if (crossing && (is_pointer || is_conversion_to_gc(user))) {
        const Liveness &liveness = job.liveness_of(*place_of(*crossing)->getFunction());
        return "a GC pointer is cast to an integer or a plain pointer, and is used as a pointer "
               "after " +
               name_call(*liveness.one_crossed_by(*crossing)) +
               ", which may move its object; keep it a `ptr addrspace(1)` until after that";
    }
    const auto *call = dyn_cast<CallBase>(user);
    if (is_pointer && is_safepoint(*user) && !returns_twice(*user) && call->isArgOperand(&use) &&
        !call->isByValArgument(use.getOperandNo()))
        return "a GC pointer is cast to a plain pointer, and is passed to " + name_callee(*call) +
               ", which may move its object; pass it as a `ptr addrspace(1)`, or mark the callee " +
               LEAF.str() + " if it never collects";
    return "";
}

/* Where values are tagged, an integer may be an immediate, which stays good. */
void AddressChecker::follow(const Instruction &conversion)
{
    for (reach({&conversion, nullptr, nullptr}); !work.empty();) {
        auto [address, earlier, came_by] = work.pop_back_val();
        bool can_go_stale = !is_tagged || address->getType()->isPtrOrPtrVectorTy();
        for (const Use &use : address->uses()) {
            const Liveness &liveness = job.liveness_of(*place_of(use)->getFunction());
            const Use *crossing =
                !earlier && can_go_stale && liveness.crosses(use) ? &use : earlier;
            if (std::string fault = fault_of(use, crossing); !fault.empty()) {
                work.clear();
                return job.refuse(conversion, fault);
            }
            pass_on(use, crossing, came_by);
        }
    }
}

/* With two unknown terms, either could be the address. */
bool has_one_term(const Instruction &step)
{
    return isa<PHINode, SelectInst>(step) ||
           count_if(step.operands(), [](const Value *term) { return !isa<Constant>(term); }) == 1;
}

/*
 * Follows a conversion's source backwards, to where the bits entered the function. If they were an
 * object's address there, a safepoint on the way has made them stale.
 */
const Use *find_late_word(const Instruction &conversion, const Liveness &liveness,
                          DenseSet<Visit> &visited)
{
    SmallVector<std::pair<const Use *, const Use *>> work = {
        {&conversion.getOperandUse(0), nullptr}};
    while (!work.empty()) {
        auto [use, later] = work.pop_back_val();
        const Value *word = use->get();
        const Use *crossing = !later && liveness.crosses(*use) ? use : later;
        if (is_conversion_from_gc(word) || isa<IntrinsicInst>(word))
            continue;
        if (crossing && isa<Argument, LoadInst, CallBase, AtomicRMWInst>(word))
            return crossing;
        const auto *step = dyn_cast<Instruction>(word);
        if (!step || !has_one_term(*step) || !visited.insert({word, crossing != nullptr}).second)
            continue;
        for (const Use &term : step->operands()) {
            if (keeps_address(term) && !holds_gc_pointer(term->getType()))
                work.push_back({&term, crossing});
        }
    }
    return nullptr;
}

} // namespace

void check_addresses(Job &job)
{
    AddressChecker checker(job);
    bool is_tagged = has_tagged_values(job.module);
    for (Function *function : job.managed_functions()) {
        DenseSet<Visit> visited;
        for (const Instruction &instruction : instructions(*function)) {
            if (is_conversion_from_gc(&instruction))
                checker.follow(instruction);
            if (is_tagged || !is_conversion_to_gc(&instruction))
                continue;
            const Liveness &liveness = job.liveness_of(*function);
            if (const Use *crossing = find_late_word(instruction, liveness, visited))
                job.refuse(instruction, "a word becomes a GC pointer only after " +
                                            name_call(*liveness.one_crossed_by(*crossing)) +
                                            ", which may have moved its object; cast it before "
                                            "that, or if it is a number set the module flag "
                                            "stackmap.tagged");
        }
    }
}

} // namespace stackmap
