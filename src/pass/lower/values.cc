/* Leaves fewer and plainer GC pointers to be relocated. */
#include "pass/lower/lower.h"

#include <llvm/IR/Statepoint.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{

/* Code that must follow an invoke, on either of its edges, needs a block that no phi stands in. */
void separate_invokes(Function &function)
{
    SmallVector<InvokeInst *> invokes = find_all<InvokeInst>(function);
    for (InvokeInst *invoke : invokes) {
        BasicBlock *pad = invoke->getUnwindDest();
        give_own_normal_block(*invoke);
        bool has_gc_phi =
            any_of(pad->phis(), [](const PHINode &phi) { return holds_gc_pointer(phi.getType()); });
        bool is_shared_with_leaf = any_of(predecessors(pad), [](const BasicBlock *before) {
            return !needs_record(*before->getTerminator());
        });
        if (!pad->isLandingPad() || !(has_gc_phi || (is_shared_with_leaf && needs_record(*invoke))))
            continue;
        if (!pad->getUniquePredecessor())
            SplitBlockPredecessors(pad, invoke->getParent(), ".own");
        FoldSingleEntryPHINodes(invoke->getUnwindDest());
    }
}

/* One load or store can add such an index by itself. */
static bool is_element_of_words(const GetElementPtrInst &step)
{
    return is_word(step.getResultElementType()) &&
           all_of(drop_end(step.indices()), [](const Value *one) { return isa<Constant>(one); });
}

/*
 * A field's or an element's address costs nothing to make again. The vectoriser makes a vector from
 * one pointer ahead of a loop, and a stack map could not even describe a scalable one.
 */
static bool is_cheap(const Value *pointer)
{
    if (!is_gc_pointer(pointer->getType()))
        return false;
    const auto *step = dyn_cast<GetElementPtrInst>(pointer);
    /* Such an intrinsic only arranges lanes, as in an interleaving or a reversal. */
    if (const auto *intrinsic = dyn_cast<IntrinsicInst>(pointer))
        return pointer->getType()->isVectorTy() && intrinsic->doesNotAccessMemory();
    if (isa<ScalableVectorType>(pointer->getType()))
        return step || isa<ShuffleVectorInst, InsertElementInst, SelectInst, FreezeInst>(pointer);
    if (const auto *shuffle = dyn_cast<ShuffleVectorInst>(pointer))
        return isa<Constant>(shuffle->getOperand(1)) && is_cheap(shuffle->getOperand(0));
    if (pointer->getType()->isVectorTy())
        return step || (isa<InsertElementInst>(pointer) &&
                        isa<Constant>(cast<User>(pointer)->getOperand(0)));
    return step && (step->hasAllConstantIndices() || is_element_of_words(*step));
}

static Value *remake(Value *pointer, Instruction *place, unsigned depth)
{
    constexpr unsigned MOST_STEPS = 8;
    if (!is_cheap(pointer) || depth > MOST_STEPS)
        return pointer;
    Instruction *copy = cast<Instruction>(pointer)->clone();
    for (Use &operand : copy->operands())
        operand = remake(operand, place, depth + 1);
    return IRBuilder<>(place).Insert(copy, pointer->getName());
}

void remake_cheap_pointers(Function &function)
{
    Liveness liveness(function);
    SmallVector<Use *> uses;
    for (Value *pointer : gc_pointers_of(function)) {
        if (is_cheap(pointer))
            append_range(uses, liveness.crossing_uses(*pointer));
    }
    SmallVector<WeakTrackingVH> perhaps_unused;
    for (Use *use : uses) {
        perhaps_unused.emplace_back(use->get());
        replace_use(*use, remake(use->get(), place_of(*use), 0));
    }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(perhaps_unused);
}

/*
 * The code generator looks through casts, and from a load to the last store. If it found a number
 * or a place in the frame, it would list that in place of a slot.
 */
void keep_roots_from_folding(Function &function)
{
    for (GCStatepointInst *statepoint : find_all<GCStatepointInst>(function)) {
        IRBuilder<> builder(statepoint);
        auto listed = statepoint->getOperandBundle(LLVMContext::OB_gc_live);
        for (Value *root : listed ? listed->Inputs : ArrayRef<Use>()) {
            if (is_gc_pointer(root->getType()) && !isa<Argument, CallBase, PHINode>(root) &&
                !isa<GetElementPtrInst, Constant>(root))
                statepoint->replaceUsesOfWith(root, opaque_copy(builder, root));
        }
    }
}

static bool reaches_lane(const Value &root)
{
    return any_of(root.users(), [](const User *user) {
        bool only_narrows = isa<CastInst, FreezeInst, GetElementPtrInst>(user) ||
                            (isa<BinaryOperator>(user) && isa<Constant>(user->getOperand(1)));
        return user->getType()->isVectorTy() || (only_narrows && reaches_lane(*user));
    });
}

/* The code generator would load it from its slot straight into the lane, and has no such load. */
void keep_roots_out_of_lanes(Function &function)
{
    for (GCRelocateInst *root : find_all<GCRelocateInst>(function, reaches_lane)) {
        IRBuilder<> builder(root->getNextNode());
        Value *copy = opaque_copy(builder, root);
        root->replaceUsesWithIf(copy, [&](const Use &use) { return use.getUser() != copy; });
    }
}

} // namespace stackmap
