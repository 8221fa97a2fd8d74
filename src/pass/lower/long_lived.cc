/*
 * A relocated root costs code, map and compile time at each call that it crosses. Where that would
 * outgrow the function itself, the long-lived ones get homes instead.
 */
#include "pass/ir/bases.h"
#include "pass/lower/lower.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace stackmap
{

/* For tests: every root that crosses a call gets a home. */
static bool forces_homes(const Function &function)
{
    return has_flag(*function.getParent(), "stackmap.homes");
}

static bool has_many_crossings(Function &function)
{
    constexpr size_t USUAL_ROOTS_A_CALL = 7, FEW_CROSSINGS = 256;
    size_t calls = count_if(instructions(function), gets_record);
    size_t left = std::max(FEW_CROSSINGS, USUAL_ROOTS_A_CALL * calls);
    SmallVector<Value *> pointers = gc_pointers_of(function);
    if (pointers.size() * calls < left)
        return false;
    Liveness liveness(function);
    return any_of(pointers, [&](Value *pointer) {
        return !(left -= liveness.crossed_by(*pointer, left).size());
    });
}

/* With the phis that they pass through, each of which would otherwise copy them out and back. */
static SmallVector<Value *> find_long_lived(Function &function, const Liveness &liveness)
{
    size_t enough = forces_homes(function) ? 1 : CALLS_OF_LONG_LIFE;
    SmallSetVector<Value *, 32> found;
    for (Value *pointer : gc_pointers_of(function)) {
        if (pointer->getType()->isPointerTy() &&
            liveness.crossed_by(*pointer, enough).size() == enough)
            found.insert(pointer);
    }
    auto add_if_phi = [&](Value *value) { return isa<PHINode>(value) && found.insert(value); };
    for (size_t i = 0; i < found.size(); i++) {
        for_each(found[i]->users(), add_if_phi);
        if (auto *phi = dyn_cast<PHINode>(found[i]))
            for_each(phi->incoming_values(), add_if_phi);
    }
    return SmallVector<Value *>(found.getArrayRef());
}

void keep_long_lived_in_frame(Function &function)
{
    if (!forces_homes(function) && !has_many_crossings(function))
        return;
    for (BasicBlock &block : function) {
        if (block.getUniquePredecessor())
            FoldSingleEntryPHINodes(&block);
    }
    keep_as_distances(function, find_long_lived);
    SmallVector<Value *> pointers = find_long_lived(function, Liveness(function));
    {
        Bases bases(function);
        erase_if(pointers, [&](Value *pointer) { return bases.of(pointer) != pointer; });
    }
    if (!pointers.empty())
        give_homes(function, pointers);
}

} // namespace stackmap
