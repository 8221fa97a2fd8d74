/*
 * LLVM crashes on a statepoint whose result is too large for registers. Such a call goes through a
 * *thunk*: a function without roots that makes the call, and stores the result in the caller's
 * frame. That is right however the convention returns it.
 */
#include "pass/steps.h"

#include <llvm/IR/IntrinsicInst.h>

namespace stackmap
{

/* These are the fewest that any convention has. */
static bool may_not_fit_registers(const CallBase &call)
{
    if (call.getType()->isVoidTy() || call.getType()->isTokenTy())
        return false;
    Registers needed;
    needed.add(call.getType());
    return is_aarch64(*call.getFunction()) ? needed.general > 8 || needed.vector > 8
                                           : needed.general > 3 || needed.vector > 2;
}

/* It takes the place for the result, the callee, and then the arguments. */
static Function *make_thunk(CallBase &call, ArrayRef<Value *> arguments)
{
    Function &caller = *call.getFunction();
    LLVMContext &context = call.getContext();
    SmallVector<Type *> types;
    for (Value *argument : arguments)
        types.push_back(argument->getType());
    Function *thunk =
        Function::Create(FunctionType::get(Type::getVoidTy(context), types, false),
                         GlobalValue::InternalLinkage, "stackmap.thunk", caller.getParent());
    thunk->addFnAttr(Attribute::NoInline);
    for (const char *name : {"target-cpu", "target-features", "min-legal-vector-width",
                             "sign-return-address", "branch-target-enforcement", "frame-pointer"}) {
        if (caller.hasFnAttribute(name))
            thunk->addFnAttr(caller.getFnAttribute(name));
    }
    give_unwind_data(*thunk);

    IRBuilder<> builder(BasicBlock::Create(context, "", thunk));
    SmallVector<Value *> passed(make_pointer_range(drop_begin(thunk->args(), 2)));
    CallInst *inner = builder.CreateCall(call.getFunctionType(), thunk->getArg(1), passed);
    inner->setCallingConv(call.getCallingConv());
    inner->setAttributes(passing_attributes(call));
    builder.CreateStore(inner, thunk->getArg(0));
    builder.CreateRetVoid();
    return thunk;
}

static void call_through_thunk(CallBase &call, const DataLayout &layout)
{
    /* No collection sees the result there, so its type hides the GC pointers. */
    IRBuilder<> builder(&call.getFunction()->front().front());
    AllocaInst *result = builder.CreateAlloca(
        ArrayType::get(builder.getInt8Ty(), layout.getTypeAllocSize(call.getType())));
    result->setAlignment(layout.getABITypeAlign(call.getType()));
    result->setMetadata(RESULT_BUFFER, MDNode::get(call.getContext(), {}));

    SmallVector<Value *> arguments = {result, call.getCalledOperand()};
    append_range(arguments, call.args());
    Function *thunk = make_thunk(call, arguments);
    SmallVector<OperandBundleDef> bundles;
    call.getOperandBundlesAsDefs(bundles);

    builder.SetInsertPoint(&call);
    CallBase *outer;
    if (auto *invoke = dyn_cast<InvokeInst>(&call)) {
        give_own_normal_block(*invoke);
        outer = builder.CreateInvoke(thunk, invoke->getNormalDest(), invoke->getUnwindDest(),
                                     arguments, bundles);
        builder.SetInsertPoint(&invoke->getNormalDest()->front());
    } else {
        outer = builder.CreateCall(thunk, arguments, bundles);
    }
    for (const char *name : {"statepoint-id", "deopt-lowering"}) {
        if (call.getAttributes().hasFnAttr(name))
            outer->addFnAttr(call.getAttributes().getFnAttr(name));
    }
    call.replaceAllUsesWith(builder.CreateLoad(call.getType(), result));
    call.eraseFromParent();
}

void route_large_results(const Managed &managed)
{
    SmallVector<CallBase *> calls;
    for (Instruction &instruction : instructions(managed.function)) {
        auto *call = dyn_cast<CallBase>(&instruction);
        if (call && !isa<IntrinsicInst>(call) && may_not_fit_registers(*call) &&
            managed.is_safepoint(*call))
            calls.push_back(call);
    }
    for (CallBase *call : calls)
        call_through_thunk(*call, managed.layout());
}

} // namespace stackmap
