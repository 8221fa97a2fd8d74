/* An alloca that stays in memory must hold GC pointers in its slots, and nowhere else. */
#include "pass/check/check.h"
#include "pass/ir/placeholders.h"
#include "pass/ir/slots.h"

#include <llvm/Analysis/ValueTracking.h>

#include <map>

namespace stackmap
{
namespace
{

constexpr const char *NOT_SHOWN =
    "a GC pointer is kept in an alloca whose type does not show it there; give the alloca a type "
    "with `ptr addrspace(1)` at that place, or make a union a stack object";
constexpr const char *NOT_A_POINTER =
    "something else is stored where an alloca's type has a GC pointer; give it a field of its own, "
    "or make a union a stack object";

/* Whether the address is in a variable whose type has no GC pointer. */
bool is_plain_data(const Value *address)
{
    const Value *variable = getUnderlyingObject(address);
    if (const auto *global = dyn_cast<GlobalVariable>(variable))
        return !global->isConstant() && !holds_gc_pointer(global->getValueType());
    const auto *alloca = dyn_cast<AllocaInst>(variable);
    return alloca && !holds_gc_pointer(alloca->getAllocatedType()) && !is_stack_object(*alloca);
}

class LocalChecker
{
  public:
    explicit LocalChecker(Job &job) : job(job), layout(job.module.getDataLayout())
    {
    }

    void check(AllocaInst &alloca);

  private:
    /* The stores through a parameter: one for each offset, and each type that is stored there. */
    using Stores = std::map<std::pair<int64_t, const Type *>, Access>;

    Job &job;
    const DataLayout &layout;
    std::map<const Argument *, Stores> known_stores;

    bool may_be_gc_value(const Use &word, ArrayRef<unsigned> member = {});
    const Stores &stores_through(Argument &parameter);
    const char *fault_of_copy(const Access &access, ArrayRef<Run> runs) const;
    const char *fault_of(const Access &access, ArrayRef<Run> runs);
    void check_callee(const Use &argument, int64_t offset, ArrayRef<Run> runs);
};

/* A front end may copy a GC pointer as an integer, as clang does for an atomic one, or to pass a
 * struct. */
bool LocalChecker::may_be_gc_value(const Use &word, ArrayRef<unsigned> member)
{
    const Value *source = word.get();
    if (isa<Constant>(source) ||
        (has_tagged_values(job.module) && source->getType()->isIntegerTy(64)))
        return true;
    if (job.liveness_of(*place_of(word)->getFunction()).crosses(word))
        return false;
    if (isa<Argument, CallBase>(source) && has_flag(job.module, MANAGED_C_FLAG))
        return true;
    if (const auto *taken = dyn_cast<ExtractValueInst>(source))
        return may_be_gc_value(taken->getOperandUse(0), taken->getIndices());
    if (const auto *put = dyn_cast<InsertValueInst>(source); put && !member.empty())
        return put->getIndices() == member ? may_be_gc_value(put->getOperandUse(1))
                                           : may_be_gc_value(put->getOperandUse(0), member);
    return is_conversion_from_gc(source) ||
           (isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst>(source) &&
            !is_plain_data(cast<User>(source)->getOperand(0)));
}

const Use &stored_use(const Access &access)
{
    return *find(access.instruction->operands(), access.stored_value());
}

/* In a recursion, this gives what has been found so far. */
const LocalChecker::Stores &LocalChecker::stores_through(Argument &parameter)
{
    constexpr size_t MOST_STORES = 256;
    auto [entry, is_new] = known_stores.try_emplace(&parameter);
    Stores &stores = entry->second;
    if (!is_new || !parameter.getType()->isPointerTy())
        return stores;
    auto add = [&](Access access, int64_t start) {
        access.offset = *access.offset + start;
        if (stores.size() < MOST_STORES)
            stores.insert({{*access.offset, access.type}, access});
    };
    MemoryUses uses(parameter);
    for (const Access &access : uses.accesses) {
        if (access.offset && access.stored_value() &&
            (holds_gc_pointer(access.type) || !may_be_gc_value(stored_use(access))))
            add(access, 0);
    }
    for (auto [use, offset] : uses.escapes) {
        Argument *further = offset ? known_parameter(*use) : nullptr;
        for (const auto &[place, access] : further ? Stores(stores_through(*further)) : Stores())
            add(access, *offset);
    }
    return stores;
}

const char *LocalChecker::fault_of_copy(const Access &access, ArrayRef<Run> runs) const
{
    if (!access.offset || !access.size || slots_within(runs, *access.offset, *access.size).empty())
        return nullptr;
    if (const auto *fill = dyn_cast<MemSetInst>(access.instruction)) {
        const auto *byte = dyn_cast<Constant>(fill->getValue());
        return byte && byte->isNullValue() ? nullptr : NOT_A_POINTER;
    }
    const Value *other = access.instruction->getOperand(1 - access.address->getOperandNo());
    return is_plain_data(other) && isa<AllocaInst>(getUnderlyingObject(other)) ? NOT_SHOWN
                                                                               : nullptr;
}

const char *LocalChecker::fault_of(const Access &access, ArrayRef<Run> runs)
{
    if (!access.type)
        return fault_of_copy(access, runs);
    if (!access.offset || !access.size)
        return holds_gc_pointer(access.type) && runs.empty() ? NOT_SHOWN : nullptr;
    SmallVector<int64_t> slots = slots_within(runs, *access.offset, *access.size);
    SmallVector<int64_t> pointers = slots_within(runs_of(access.type, layout), 0, *access.size);
    if (!std::includes(slots.begin(), slots.end(), pointers.begin(), pointers.end()))
        return NOT_SHOWN;
    if (slots == pointers || !access.stored_value())
        return nullptr;
    auto gets_gc_value = [&](int64_t slot) {
        Type *type = access.type;
        APInt offset(64, slot);
        std::optional<APInt> member = layout.getGEPIndexForOffset(type, offset);
        return may_be_gc_value(
            stored_use(access),
            SmallVector<unsigned, 1>(member.has_value(), member ? member->getZExtValue() : 0));
    };
    return all_of(slots, gets_gc_value) ? nullptr : NOT_A_POINTER;
}

void LocalChecker::check_callee(const Use &argument, int64_t offset, ArrayRef<Run> runs)
{
    for (auto [place, access] : stores_through(*known_parameter(argument))) {
        access.offset = *access.offset + offset;
        if (const char *fault = fault_of(access, runs))
            return job.refuse(*place_of(argument),
                              "in " + access.instruction->getFunction()->getName() + ", " + fault);
    }
}

const Instruction &first_with_line(const AllocaInst &alloca)
{
    const Instruction *found = &alloca;
    for (const User *user : alloca.users())
        found = cast<Instruction>(user)->getDebugLoc() ? cast<Instruction>(user) : found;
    return alloca.getDebugLoc() ? alloca : *found;
}

void LocalChecker::check(AllocaInst &alloca)
{
    Runs runs = possible_runs_of(alloca);
    bool is_object = is_stack_object(alloca);
    if (is_gc_pointer(alloca.getType()))
        return job.refuse(first_with_line(alloca),
                          "an alloca is in the GC pointers' address space; "
                          "make it a plain one, and cast its address");
    if (needs_chain(alloca) && !is_object && (runs.empty() || runs.size() > MOST_LINKS))
        return job.refuse(first_with_line(alloca),
                          "an alloca that is large or of variable size has scalable vectors of GC "
                          "pointers, or over " +
                              Twine(MOST_LINKS) + " fields of them; allocate it on the GC heap");
    if (is_object)
        return;
    MemoryUses uses(alloca);
    for (const Access &access : uses.accesses) {
        if (const char *fault = fault_of(access, runs))
            return job.refuse(*access.instruction, fault);
    }
    for (auto [use, offset] : uses.escapes) {
        if (offset && known_parameter(*use))
            check_callee(*use, *offset, runs);
    }
}

/* The address to which it writes what may be a GC pointer, or null. */
const Value *place_of_root(const Instruction &write)
{
    if (const auto *copy = dyn_cast<MemTransferInst>(&write)) {
        const auto *from = dyn_cast<AllocaInst>(getUnderlyingObject(copy->getRawSource()));
        return from && is_stack_object(*from) ? copy->getRawDest() : nullptr;
    }
    return isa<StoreInst>(write) && holds_gc_pointer(write.getOperand(0)->getType()) &&
                   !isa<Constant>(write.getOperand(0))
               ? write.getOperand(1)
               : nullptr;
}

/* Another front end may have a runtime that visits such a variable itself. */
bool is_unlisted_in_c(const GlobalVariable &global)
{
    return has_flag(*global.getParent(), MANAGED_C_FLAG) && !global.isDeclaration() &&
           is_plain_data(&global) && !global.hasMetadata(STACK_OBJECT);
}

/* Goes back from each store, for those whose offset or whose variable is not known going forwards.
 */
void check_places_of_stores(Job &job)
{
    SmallVector<std::pair<const Value *, const Instruction *>> work;
    for (Function *function : job.managed_functions()) {
        for (const Instruction &write : instructions(*function)) {
            if (const Value *place = place_of_root(write);
                place && !is_gc_pointer(place->getType()))
                work.push_back({place, &write});
        }
    }
    for (DenseSet<const Value *> visited; !work.empty();) {
        auto [address, store] = work.pop_back_val();
        if (!address->getType()->isPointerTy() || !visited.insert(address).second)
            continue;
        if (const auto *global = dyn_cast<GlobalVariable>(address)) {
            if (is_unlisted_in_c(*global))
                job.refuse(*store, "a GC pointer is kept in " + global->getName() +
                                       ", whose type does not show it; give a union's type to "
                                       "SM_STACK_OBJECT, and the variable no initialiser");
        } else if (const auto *alloca = dyn_cast<AllocaInst>(address)) {
            if (isa<StoreInst>(store) && is_plain_data(alloca) &&
                is_managed(*alloca->getFunction()) &&
                progress_of(*alloca->getFunction()) == Progress::PREPARED)
                job.refuse(*store, NOT_SHOWN);
        } else if (const auto *parameter = dyn_cast<Argument>(address)) {
            for (const User *user : parameter->getParent()->users()) {
                const auto *call = dyn_cast<CallBase>(user);
                if (call && parameter->getArgNo() < call->arg_size() &&
                    known_parameter(call->getArgOperandUse(parameter->getArgNo())) == parameter)
                    work.push_back({call->getArgOperand(parameter->getArgNo()), store});
            }
        } else if (isa<GEPOperator, SelectInst, PHINode>(address)) {
            for (const Value *source : cast<User>(address)->operand_values())
                work.push_back({source, store});
        }
    }
}

} // namespace

void check_locals(Job &job)
{
    LocalChecker checker(job);
    for (Function *function : job.managed_functions()) {
        for (AllocaInst *alloca : find_all<AllocaInst>(*function))
            checker.check(*alloca);
    }
    if (!job.has_refused())
        check_places_of_stores(job);
}

} // namespace stackmap
