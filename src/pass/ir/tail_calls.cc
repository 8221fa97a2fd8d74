#include "pass/ir/tail_calls.h"

#include "pass/ir/placeholders.h"

namespace stackmap
{

static const Instruction *skip_what_emits_nothing(const Instruction *at)
{
    while (isa<PHINode>(at) || at->isDebugOrPseudoInst() || at->isLifetimeStartOrEnd())
        at = at->getNextNode();
    return at;
}

/* The optimiser gives all of a function's returns one block. */
bool is_in_tail_position(const CallInst &call)
{
    const Instruction *next = skip_what_emits_nothing(call.getNextNode());
    const BasicBlock *block = call.getParent();
    const BasicBlock *last = isa<BranchInst>(next) ? block->getSingleSuccessor() : nullptr;
    const auto *exit = dyn_cast<ReturnInst>(last ? skip_what_emits_nothing(&last->front()) : next);
    if (!call.isTailCall() || !exit)
        return false;
    const Value *result = exit->getReturnValue();
    return !result || (last ? result->DoPHITranslation(last, block) : result) == &call;
}

static bool returns_alike(const CallInst &call)
{
    const Function &caller = *call.getFunction();
    return caller.getReturnType()->isVoidTy() ||
           none_of(
               ArrayRef<Attribute::AttrKind>({Attribute::ZExt, Attribute::SExt, Attribute::InReg}),
               [&](auto kind) { return caller.hasRetAttribute(kind) && !call.hasRetAttr(kind); });
}

static bool forbids_jump(const AttributeList &attributes)
{
    return any_of(ArrayRef<Attribute::AttrKind>({Attribute::InAlloca, Attribute::InReg,
                                                 Attribute::SwiftError, Attribute::Preallocated,
                                                 Attribute::ByRef, Attribute::ByVal}),
                  [&](auto kind) { return attributes.hasAttrSomewhere(kind); });
}

bool may_become_jump(const CallInst &call, const Target &target)
{
    const Function &caller = *call.getFunction();
    const auto *callee = dyn_cast<GlobalValue>(call.getCalledOperand());
    return is_in_tail_position(call) && !is_jump(call) && !call.isInlineAsm() &&
           !isa<IntrinsicInst>(call) && !is_poll(call) && !returns_twice(call) &&
           call.getCallingConv() == caller.getCallingConv() && !call.hasOperandBundles() &&
           !call.hasFnAttr(STATEPOINT_ID) && !call.hasFnAttr(PATCH_BYTES) &&
           !caller.getFnAttribute("disable-tail-calls").getValueAsBool() && !caller.isVarArg() &&
           !call.getFunctionType()->isVarArg() && !(callee && callee->hasExternalWeakLinkage()) &&
           target.returns_in_registers(call.getType(), call.getCallingConv()) &&
           target.can_jump_with_arguments(call) && returns_alike(call) &&
           !forbids_jump(call.getAttributes()) && !forbids_jump(caller.getAttributes());
}

void make_jump(CallInst &call)
{
    BasicBlock *block = call.getParent();
    if (BasicBlock *last = block->getSingleSuccessor())
        last->removePredecessor(block, true);
    while (&block->back() != &call)
        block->back().eraseFromParent();
    IRBuilder<> builder(block);
    builder.SetCurrentDebugLocation(call.getDebugLoc());
    builder.CreateRet(call.getType()->isVoidTy() ? nullptr : &call);
    call.setTailCallKind(CallInst::TCK_MustTail);
}

} // namespace stackmap
