/* Intrinsics that hide a GC pointer's base, or whose declared effects are untrue. */
#include "pass/ir/bases.h"
#include "pass/ir/placeholders.h"
#include "pass/prepare/prepare.h"

#include <llvm/Transforms/Scalar/LowerGuardIntrinsic.h>

namespace stackmap
{

static bool returns_its_argument(const IntrinsicInst &call)
{
    StringRef name = call.getCalledFunction()->getName();
    return is_gc_pointer(call.getType()) &&
           (name.contains(".invariant.group") || name.starts_with("llvm.ptr.annotation") ||
            name.starts_with("llvm.ssa.copy"));
}

static void expand_mask(IntrinsicInst &call)
{
    IRBuilder<> builder(&call);
    Value *mask = call.getArgOperand(1);
    Value *bits = builder.CreateAnd(convert(builder, call.getArgOperand(0), mask->getType()), mask);
    replace_instruction(call, convert(builder, bits, call.getType()));
}

/* The optimiser takes it for a copy that touches nothing else. */
static bool is_copy_that_may_collect(const IntrinsicInst &call)
{
    return (call.getIntrinsicID() == Intrinsic::memcpy_element_unordered_atomic ||
            call.getIntrinsicID() == Intrinsic::memmove_element_unordered_atomic) &&
           !call.hasFnAttr(LEAF) && is_gc_pointer(call.getArgOperand(0)->getType()) &&
           is_gc_pointer(call.getArgOperand(1)->getType());
}

/* The runtime's function has the name and the parameters that LLVM's own rewrite gives it. */
static void call_runtime_to_copy(IntrinsicInst &copy)
{
    IRBuilder<> builder(&copy);
    SmallVector<Value *> arguments;
    for (Value *pointer : {copy.getArgOperand(0), copy.getArgOperand(1)})
        arguments.append(
            {builder.CreateGCGetPointerBase(pointer), builder.CreateGCGetPointerOffset(pointer)});
    arguments.push_back(copy.getArgOperand(2));

    bool is_move = copy.getIntrinsicID() == Intrinsic::memmove_element_unordered_atomic;
    std::string name = std::string(is_move ? "__llvm_memmove" : "__llvm_memcpy") +
                       "_element_unordered_atomic_safepoint_" +
                       std::to_string(cast<ConstantInt>(copy.getArgOperand(3))->getZExtValue());
    Type *pointer = arguments[0]->getType(), *offset = builder.getInt64Ty();
    call_in_place_of(copy,
                     copy.getModule()->getOrInsertFunction(name, builder.getVoidTy(), pointer,
                                                           offset, pointer, offset,
                                                           arguments[4]->getType()),
                     arguments, bundles_of(copy));
    copy.eraseFromParent();
}

void expand_intrinsics(Function &function, FunctionAnalysisManager &analyses)
{
    bool has_guard = false;
    for (IntrinsicInst *call : find_all<IntrinsicInst>(function)) {
        has_guard |= call->getIntrinsicID() == Intrinsic::experimental_guard;
        if (returns_its_argument(*call))
            replace_instruction(*call, call->getArgOperand(0));
        else if (call->getIntrinsicID() == Intrinsic::ptrmask && is_gc_pointer(call->getType()))
            expand_mask(*call);
        else if (is_copy_that_may_collect(*call))
            call_runtime_to_copy(*call);
    }
    if (has_guard)
        LowerGuardIntrinsicPass().run(function, analyses);
}

void expand_uses_of_bases(Function &function)
{
    SmallVector<IntrinsicInst *> calls = find_all<IntrinsicInst>(function, [](auto &call) {
        return call.getIntrinsicID() == Intrinsic::experimental_gc_get_pointer_base ||
               call.getIntrinsicID() == Intrinsic::experimental_gc_get_pointer_offset;
    });
    if (calls.empty())
        return;
    Bases bases(function);
    for (IntrinsicInst *call : calls) {
        IRBuilder<> builder(call);
        Value *pointer = call->getArgOperand(0), *base = bases.of(pointer);
        call->replaceAllUsesWith(
            is_gc_pointer(call->getType()) ? base : distance_from(builder, base, pointer));
    }
    for (IntrinsicInst *call : calls)
        call->eraseFromParent();
}

} // namespace stackmap
