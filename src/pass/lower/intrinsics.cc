/* Intrinsics that must become plain code before the rewrite. */
#include "pass/lower/lower.h"

#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{

/* The runtime's function never returns to this frame. */
static void call_runtime_to_deoptimise(IntrinsicInst &call)
{
    SmallVector<Value *> arguments(call.args());
    SmallVector<Type *> types;
    for (const Value *argument : arguments)
        types.push_back(argument->getType());
    FunctionCallee callee = call.getModule()->getOrInsertFunction(
        "__llvm_deoptimize", FunctionType::get(Type::getVoidTy(call.getContext()), types, false));
    CallBase *plain = call_in_place_of(call, callee, arguments, bundles_of(call));
    plain->setCallingConv(call.getCallingConv());
    plain->setAttributes(call.getAttributes().removeAttributesAtIndex(call.getContext(),
                                                                      AttributeList::ReturnIndex));
    changeToUnreachable(&call);
}

/*
 * The optimiser makes an atomic memcpy or memmove from a loop, and no library has the function that
 * it would call. One that the front end wrote as a leaf is left for its runtime.
 */
static void copy_in_loop(IntrinsicInst &copy)
{
    BasicBlock *before = copy.getParent(), *after = before->splitBasicBlock(&copy);
    auto *loop = BasicBlock::Create(copy.getContext(), "copy", before->getParent(), after);
    Value *to = copy.getArgOperand(0), *from = copy.getArgOperand(1), *size = copy.getArgOperand(2);
    uint64_t step = cast<ConstantInt>(copy.getArgOperand(3))->getZExtValue();
    Value *zero = Constant::getNullValue(size->getType());

    before->getTerminator()->eraseFromParent();
    IRBuilder<> builder(before);
    builder.SetCurrentDebugLocation(copy.getDebugLoc());
    Value *goes_down = copy.getIntrinsicID() == Intrinsic::memmove_element_unordered_atomic
                           ? builder.CreateICmpUGT(to, from)
                           : builder.getFalse();
    builder.CreateCondBr(builder.CreateICmpEQ(size, zero), after, loop);

    builder.SetInsertPoint(loop);
    PHINode *done = builder.CreatePHI(size->getType(), 2);
    Value *next = builder.CreateAdd(done, ConstantInt::get(size->getType(), step));
    Value *offset = builder.CreateSelect(goes_down, builder.CreateSub(size, next), done);
    LoadInst *load = builder.CreateAlignedLoad(builder.getIntNTy(8 * step),
                                               builder.CreateGEP(builder.getInt8Ty(), from, offset),
                                               Align(step));
    load->setAtomic(AtomicOrdering::Unordered);
    builder
        .CreateAlignedStore(load, builder.CreateGEP(builder.getInt8Ty(), to, offset), Align(step))
        ->setAtomic(AtomicOrdering::Unordered);
    builder.CreateCondBr(builder.CreateICmpEQ(next, size), after, loop);
    done->addIncoming(zero, before);
    done->addIncoming(next, loop);
    copy.eraseFromParent();
}

void lower_intrinsics(Function &function)
{
    if (!is_managed(function))
        return;
    for (IntrinsicInst *call : find_all<IntrinsicInst>(function)) {
        Intrinsic::ID id = call->getIntrinsicID();
        if (id == Intrinsic::experimental_deoptimize)
            call_runtime_to_deoptimise(*call);
        else if ((id == Intrinsic::memcpy_element_unordered_atomic ||
                  id == Intrinsic::memmove_element_unordered_atomic) &&
                 !call->hasFnAttr(LEAF))
            copy_in_loop(*call);
    }
}

} // namespace stackmap
