/* An alloca's slots must hold GC pointers to objects' starts, and the rest of it none. */
#include "pass/steps.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

namespace stackmap
{

constexpr const char *NOT_SHOWN = "a GC pointer is kept in an alloca whose type does not show it "
                                  "there; give the alloca a type with `ptr addrspace(1)` at that "
                                  "place";
constexpr const char *NOT_A_POINTER = "something else is stored where an alloca's type has a GC "
                                      "pointer; give it a field of its own";

static bool fits_slots(const AllocaUses::Access &access, ArrayRef<Run> runs,
                       const DataLayout &layout)
{
    if (!access.offset)
        return !runs.empty();
    for (const Run &run : runs_of(access.type, layout)) {
        for (uint64_t i = 0; i < run.count; i++) {
            if (!has_slot_at(runs,
                             *access.offset + static_cast<int64_t>(run.offset + i * run.stride)))
                return false;
        }
    }
    return true;
}

/* Whether the address is in a variable whose type has no GC pointer. */
static bool is_plain_data(const Value *address)
{
    const Value *variable = getUnderlyingObject(address);
    if (const auto *global = dyn_cast<GlobalVariable>(variable))
        return !global->isConstant() && !holds_gc_pointer(global->getValueType());
    const auto *alloca = dyn_cast<AllocaInst>(variable);
    return alloca && !holds_gc_pointer(alloca->getAllocatedType());
}

/* The optimiser turns a small memcpy into an integer's load and store. */
static bool may_copy_gc_pointer(const Managed &managed, const StoreInst &store)
{
    const auto *load = dyn_cast<LoadInst>(store.getValueOperand());
    return load && !is_plain_data(load->getPointerOperand()) &&
           !managed.safepoint_before(store.getOperandUse(0));
}

static const char *fault_of_store(const Managed &managed, const AllocaUses::Access &access,
                                  ArrayRef<Run> runs)
{
    const auto &store = *cast<StoreInst>(access.instruction);
    if (isa<Constant>(store.getValueOperand()))
        return nullptr;
    if (!holds_gc_pointer(access.type)) {
        bool is_in_slot = access.offset && has_slot_at(runs, *access.offset);
        return is_in_slot && !may_copy_gc_pointer(managed, store) ? NOT_A_POINTER : nullptr;
    }
    if (!fits_slots(access, runs, managed.layout()))
        return NOT_SHOWN;
    if (may_be_interior(store.getValueOperand()))
        return "an interior pointer is stored in an alloca that stays in memory, and would be "
               "taken for an object; store the base and an offset";
    return nullptr;
}

static bool fills_slot_with_plain_data(const AllocaUses::Access &access, ArrayRef<Run> runs)
{
    const auto *copy = dyn_cast<MemTransferInst>(access.instruction);
    const auto *length = copy ? dyn_cast<ConstantInt>(copy->getLength()) : nullptr;
    if (!length || !access.offset || !is_plain_data(copy->getSource()))
        return false;
    return any_of(runs, [&](const Run &run) {
        for (uint64_t i = 0; i < run.count; i++) {
            if (run.offset + i * run.stride - static_cast<uint64_t>(*access.offset) <
                length->getZExtValue())
                return true;
        }
        return false;
    });
}

/* Loads are checked too, since a callee or another address may have done the writing. */
static const char *fault_of(const Managed &managed, const AllocaUses::Access &access,
                            ArrayRef<Run> runs)
{
    const Instruction &at = *access.instruction;
    if (isa<StoreInst>(at)) {
        const char *cause = fault_of_store(managed, access, runs);
        return cause && managed.safepoint_after(at) ? cause : nullptr;
    }
    bool is_hidden = isa<LoadInst>(at) ? holds_gc_pointer(access.type) &&
                                             !fits_slots(access, runs, managed.layout())
                                       : fills_slot_with_plain_data(access, runs);
    return is_hidden && managed.safepoint_since(at, [](const Instruction &) { return false; })
               ? NOT_SHOWN
               : nullptr;
}

void check_accesses(const Managed &managed, const AllocaUses &uses, ArrayRef<Run> runs)
{
    bool may_be_read = uses.escapes || any_of(uses.accesses, [](const auto &access) {
                           return !isa<StoreInst, MemSetInst>(access.instruction);
                       });
    if (!may_be_read && runs.empty())
        return;
    for (const AllocaUses::Access &access : uses.accesses) {
        if (const char *cause = fault_of(managed, access, runs))
            managed.complain(*access.instruction, cause);
    }
}

} // namespace stackmap
