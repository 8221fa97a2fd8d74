/*
 * LLVM relocates pointers only in a landing pad of type token, which cannot see its exception. So
 * an ordinary pad is disguised as one during the rewrite. Afterwards the pointers that it needs go
 * through slots: a base as it is, and a derived pointer as its distance from that.
 */
#include "pass/steps.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace stackmap
{

SmallVector<DisguisedPad> disguise_landing_pads(const Managed &managed)
{
    SmallVector<InvokeInst *> invokes;
    for (BasicBlock &block : managed.function) {
        auto *invoke = dyn_cast<InvokeInst>(block.getTerminator());
        if (invoke && managed.is_safepoint(*invoke) && invoke->getUnwindDest()->isLandingPad() &&
            !invoke->getLandingPadInst()->getType()->isTokenTy())
            invokes.push_back(invoke);
    }
    for (InvokeInst *invoke : invokes) {
        if (!invoke->getUnwindDest()->getUniquePredecessor())
            SplitBlockPredecessors(invoke->getUnwindDest(), invoke->getParent(), "");
    }

    SmallVector<DisguisedPad> pads;
    for (InvokeInst *invoke : invokes) {
        LandingPadInst *pad = invoke->getLandingPadInst();
        Value *stand_in =
            IRBuilder<>(pad->getNextNode()).CreateFreeze(PoisonValue::get(pad->getType()));
        pad->replaceAllUsesWith(stand_in);
        pad->mutateType(Type::getTokenTy(pad->getContext()));
        pads.push_back({pad, stand_in});
    }
    return pads;
}

namespace
{

/* Carries one invoke's pointers to its landing pad. */
class Carrier
{
  public:
    uint64_t slots = 0;

    Carrier(AllocaInst *memory, InvokeInst *invoke) : memory(memory), before(invoke)
    {
    }

    void carry(GCRelocateInst &relocation);

  private:
    AllocaInst *memory;
    IRBuilder<> before;
    DenseMap<Value *, uint64_t> slot_of;

    Value *slot_address(IRBuilder<> &builder, Value *base);
};

Value *Carrier::slot_address(IRBuilder<> &builder, Value *base)
{
    return builder.CreateConstGEP1_64(memory->getAllocatedType(), memory, slot_of[base]);
}

void Carrier::carry(GCRelocateInst &relocation)
{
    Value *base = relocation.getBasePtr(), *derived = relocation.getDerivedPtr();
    if (isa<Constant>(base)) {
        relocation.replaceAllUsesWith(derived);
        return;
    }
    auto *lanes = dyn_cast<FixedVectorType>(base->getType());
    if (slot_of.try_emplace(base, slots).second) {
        slots += lanes ? lanes->getNumElements() : 1;
        before.CreateAlignedStore(base, slot_address(before, base), Align(WORD));
    }
    IRBuilder<> after(&relocation);
    Value *moved = after.CreateAlignedLoad(base->getType(), slot_address(after, base), Align(WORD));
    if (derived != base) {
        if (auto *wide = dyn_cast<FixedVectorType>(derived->getType()); wide && !lanes)
            base = before.CreateVectorSplat(wide->getNumElements(), base);
        Type *integer = relocation.getModule()->getDataLayout().getIntPtrType(base->getType());
        Value *address = before.CreatePtrToInt(derived, integer);
        moved = after.CreateGEP(after.getInt8Ty(), moved,
                                before.CreateSub(address, before.CreatePtrToInt(base, integer)));
    }
    relocation.replaceAllUsesWith(moved);
}

} // namespace

DenseMap<CallBase *, RootedAlloca> restore_landing_pads(ArrayRef<DisguisedPad> pads)
{
    DenseMap<CallBase *, RootedAlloca> carried;
    AllocaInst *memory = nullptr;
    uint64_t most_slots = 0;
    for (const DisguisedPad &disguised : pads) {
        auto *pad = cast<LandingPadInst>(disguised.pad);
        auto *invoke = cast<InvokeInst>(pad->getParent()->getUniquePredecessor()->getTerminator());
        if (!memory)
            memory = IRBuilder<>(&pad->getFunction()->front().front())
                         .CreateAlloca(PointerType::get(pad->getContext(), GC_ADDRESS_SPACE));
        Carrier carrier(memory, invoke);
        for (User *user : make_early_inc_range(pad->users())) {
            auto *relocation = cast<GCRelocateInst>(user);
            if (!relocation->use_empty())
                carrier.carry(*relocation);
            relocation->eraseFromParent();
        }
        if (carrier.slots)
            carried[invoke] = {memory, {Run{0, carrier.slots, WORD}}, false};
        most_slots = std::max(most_slots, carrier.slots);

        auto *stand_in = cast<Instruction>(disguised.stand_in);
        pad->mutateType(stand_in->getType());
        stand_in->replaceAllUsesWith(pad);
        stand_in->eraseFromParent();
    }
    if (most_slots) {
        memory->setOperand(0, ConstantInt::get(memory->getArraySize()->getType(), most_slots));
        pin(*memory);
    } else if (memory) {
        memory->eraseFromParent();
    }
    return carried;
}

} // namespace stackmap
