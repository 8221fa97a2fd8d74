/*
 * clang gives a union the type of one member, so a variable's type can hide a GC pointer. This
 * follows the address of each such variable, to find code that has one there.
 */
#include "pass/check/check.h"
#include "pass/ir/placeholders.h"
#include "pass/ir/slots.h"

#include <map>
#include <set>

namespace stackmap
{
namespace
{

using KnownOffset = std::optional<int64_t>;

KnownOffset sum(KnownOffset first, KnownOffset second)
{
    return first && second ? KnownOffset(*first + *second) : std::nullopt;
}

/* What is done with an address. Offsets count from it. */
struct Findings {
    std::map<KnownOffset, const Instruction *> gc_accesses;
    std::set<KnownOffset> returned;
};

class AddressFollower
{
  public:
    explicit AddressFollower(const DataLayout &layout) : layout(layout)
    {
    }

    const Findings &follow(const Value &start);

  private:
    using Work = SmallVector<std::pair<const Value *, KnownOffset>>;

    const DataLayout &layout;
    std::map<const Value *, Findings> known;

    void follow_use(const Use &use, KnownOffset offset, Findings &found, Work &work);
};

/* Code without GC pointers still keeps each parameter in an alloca. */
bool is_only_assignment(const StoreInst &store)
{
    const Value *variable = store.getPointerOperand();
    return isa<AllocaInst>(variable) && all_of(variable->users(), [&](const User *user) {
               return user == &store || isa<LoadInst>(user) ||
                      cast<Instruction>(user)->isLifetimeStartOrEnd();
           });
}

void AddressFollower::follow_use(const Use &use, KnownOffset offset, Findings &found, Work &work)
{
    constexpr size_t MOST_FINDINGS = 256;
    auto note = [&](KnownOffset place, const Instruction *access) {
        if (found.gc_accesses.size() < MOST_FINDINGS)
            found.gc_accesses.insert({place, access});
    };
    const User *user = use.getUser();
    const auto *store = dyn_cast<StoreInst>(user);
    const auto *call = dyn_cast<CallBase>(user);
    if (const auto *step = dyn_cast<GEPOperator>(user)) {
        APInt bytes(64, 0);
        bool is_known = step->accumulateConstantOffset(layout, bytes) && bytes.isSignedIntN(32);
        work.push_back({user, is_known ? sum(offset, bytes.getSExtValue()) : std::nullopt});
    } else if (isa<PHINode, SelectInst>(user)) {
        work.push_back({user, std::nullopt});
    } else if (store && use.getOperandNo() == 0) {
        if (!is_only_assignment(*store))
            return;
        for (const User *reader : store->getPointerOperand()->users()) {
            if (isa<LoadInst>(reader))
                work.push_back({reader, offset});
        }
    } else if (isa<LoadInst, StoreInst>(user)) {
        const Value *value = store ? store->getValueOperand() : user;
        if (is_gc_pointer(value->getType()) && !isa<Constant>(value))
            note(offset, cast<Instruction>(user));
    } else if (isa<ReturnInst>(user)) {
        found.returned.insert(offset);
    } else if (const Function *callee = call ? call->getCalledFunction() : nullptr;
               callee && use.getOperandNo() < callee->arg_size()) {
        const Findings inside = follow(*callee->getArg(use.getOperandNo()));
        for (auto [place, access] : inside.gc_accesses)
            note(sum(offset, place), access);
        if (!inside.returned.empty())
            work.push_back({call, inside.returned.size() == 1
                                      ? sum(offset, *inside.returned.begin())
                                      : std::nullopt});
    }
}

/* In a recursion, this gives what has been found so far. */
const Findings &AddressFollower::follow(const Value &start)
{
    auto [entry, is_new] = known.try_emplace(&start);
    SmallPtrSet<const Value *, 16> visited;
    for (Work work(is_new, {&start, 0}); !work.empty();) {
        auto [address, offset] = work.pop_back_val();
        if (!address->getType()->isPointerTy() || !visited.insert(address).second)
            continue;
        for (const Use &use : address->uses())
            follow_use(use, offset, entry->second, work);
    }
    return entry->second;
}

/* A global with an initialiser may have a nameless type in place of its own. */
bool may_have_union(const Type *type)
{
    const auto *fields = dyn_cast<StructType>(type);
    return (fields && (fields->isLiteral() || fields->getName().starts_with("union."))) ||
           any_of(type->subtypes(), may_have_union);
}

} // namespace

void check_unions(Job &job)
{
    if (!has_flag(job.module, MANAGED_C_FLAG))
        return;
    const DataLayout &layout = job.module.getDataLayout();
    AddressFollower follower(layout);
    auto check_variable = [&](const Value &variable, ArrayRef<Run> runs) {
        for (auto [offset, access] : follower.follow(variable).gc_accesses) {
            if (offset ? !has_slot_at(runs, *offset) : runs.empty())
                return job.refuse(*access, "a GC pointer is kept in a union whose type does not "
                                           "show it; give that type to SM_STACK_OBJECT, or with "
                                           "tagged values make the pointer its first member, and "
                                           "give a global no initialiser");
        }
    };
    for (const GlobalVariable &global : job.module.globals()) {
        if (!global.isConstant() && !global.isDeclaration() && !global.hasMetadata(STACK_OBJECT) &&
            may_have_union(global.getValueType()))
            check_variable(global, runs_of(global.getValueType(), layout, ANY_SLOTS));
    }
    for (Function *function : job.functions) {
        for (const AllocaInst *alloca : find_all<AllocaInst>(*function)) {
            if (may_have_union(alloca->getAllocatedType()) && !is_stack_object(*alloca) &&
                !alloca->hasMetadata(STACK_OBJECT))
                check_variable(*alloca, possible_runs_of(*alloca));
        }
    }
}

} // namespace stackmap
