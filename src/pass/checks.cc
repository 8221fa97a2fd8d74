/* What a front end can write that no rewrite makes right. */
#include "pass/steps.h"

#include <llvm/Analysis/ValueTracking.h>

namespace stackmap
{

constexpr StringLiteral COROUTINE = "stackmap-coroutine";

static void check_deopt_values(const Managed &managed, const CallBase &call)
{
    auto deopt = call.getOperandBundle(LLVMContext::OB_deopt);
    for (const Value *value : deopt ? deopt->Inputs : ArrayRef<Use>()) {
        if (value->getType()->isAggregateType())
            managed.complain(call, "a struct or array is in a deopt bundle; pass its fields");
        else if (is_gc_pointer(value->getType()) && may_be_interior(value))
            managed.complain(call, "an interior pointer is in a deopt bundle, and would be taken "
                                   "for an object; pass the base and an offset");
    }
}

/* In a managed function, any other call becomes a statepoint. */
static bool may_make_tail_call(const Function *callee)
{
    return !callee || !callee->hasExactDefinition() ||
           any_of(instructions(callee), [&](const Instruction &instruction) {
               const auto *call = dyn_cast<CallInst>(&instruction);
               return call && pops_arguments(call->getCallingConv()) &&
                      (is_managed(*callee) ? is_guaranteed_tail_call(*call) : call->isTailCall());
           });
}

static void check_safepoint(const Managed &managed, const CallBase &call, bool is_over_aligned)
{
    check_deopt_values(managed, call);
    if (call.getFunctionType()->isVarArg() && !call.getType()->isVoidTy())
        managed.complain(call, "LLVM has no statepoint for a variadic call with a result; call it "
                               "through a function that is not variadic, or mark it "
                               "gc-leaf-function if it cannot collect");
    if (any_of(call.args(), [](const Value *argument) { return argument->isSwiftError(); }))
        managed.complain(call, "LLVM miscompiles a statepoint with a swifterror argument; return "
                               "the error, or pass a plain pointer");
    if (call.hasFnAttr(Attribute::ReturnsTwice))
        managed.complain(call, "after the second return of a call such as setjmp, GC pointers "
                               "would be stale; make that call in C, under sm_park()");
    if (isa<InvokeInst>(call) && !cast<InvokeInst>(call).getUnwindDest()->isLandingPad())
        managed.complain(call, "LLVM has no statepoint for an invoke with a catchswitch or "
                               "cleanuppad; use a landingpad");
    if (is_over_aligned && pops_arguments(call.getCallingConv()) &&
        may_make_tail_call(call.getCalledFunction()))
        managed.complain(call, "a callee's tail call can move the stack pointer that this "
                               "over-aligned frame's roots count from; make the call from a "
                               "function without over-aligned locals");
}

void check_function(const Managed &managed)
{
    Function &function = managed.function;
    if (function.hasSection() && function.getSection() != SM_MANAGED_SECTION)
        managed.complain(function.front().front(),
                         "a managed function cannot have a section of its own, as the library "
                         "knows managed code by the section " SM_MANAGED_SECTION);
    bool is_over_aligned = any_of(function.front(), [](const Instruction &instruction) {
        return isa<AllocaInst>(instruction) && cast<AllocaInst>(instruction).getAlign() > 16;
    });
    for (Instruction &instruction : instructions(function)) {
        if (managed.is_safepoint(instruction) && !isa<GCStatepointInst>(instruction))
            check_safepoint(managed, cast<CallBase>(instruction), is_over_aligned);
    }
}

/* A smaller or larger offset may be a tag, and a variable one may lead back to the start. */
static bool is_surely_interior(const Value &pointer, const DataLayout &layout)
{
    APInt offset(layout.getIndexTypeSizeInBits(pointer.getType()), 0);
    const Value *base = pointer.stripAndAccumulateConstantOffsets(layout, offset, true);
    return is_gc_pointer(base->getType()) && !isa<Constant, GetElementPtrInst>(base) &&
           offset.uge(WORD) && offset.isIntN(32);
}

void check_interior_arguments(const Managed &callee)
{
    for (const User *user : callee.function.users()) {
        const auto *call = dyn_cast<CallBase>(user);
        if (!call || call->getCalledFunction() != &callee.function)
            continue;
        for (const Argument &parameter : callee.function.args()) {
            if (is_gc_pointer(parameter.getType()) &&
                is_surely_interior(*call->getArgOperand(parameter.getArgNo()), callee.layout()) &&
                callee.safepoint_crossed_by(parameter))
                callee.complain(*call, "an interior pointer is passed to " +
                                           callee.function.getName() +
                                           ", which keeps it across a call, where it would be "
                                           "taken for an object; pass the base and an offset");
        }
    }
}

/* The optimiser splits a coroutine, and keeps what it can of its attributes. */
void mark_coroutine(Function &function)
{
    auto is_gc_value = [](const Value &value) { return holds_gc_pointer(value.getType()); };
    if (function.isPresplitCoroutine() &&
        (any_of(function.args(), is_gc_value) || any_of(instructions(function), is_gc_value)))
        function.addFnAttr(COROUTINE);
}

void check_coroutine(const Function &function, const Complaint &complain)
{
    if (function.hasFnAttribute(COROUTINE))
        complain(function.front().front(),
                 "an LLVM coroutine would keep GC pointers in a frame that no scan sees; use a "
                 "fiber, or keep its state in a GC object");
}

/* Without optimisation, a local is in memory: it is live from a write to a load. */
static const Instruction *safepoint_before_load(const Managed &unmanaged, const Value &value)
{
    const auto *load = dyn_cast<LoadInst>(&value);
    const Value *local = load ? getUnderlyingObject(load->getPointerOperand()) : nullptr;
    if (!isa_and_nonnull<AllocaInst>(local))
        return nullptr;
    return unmanaged.safepoint_since(*load, [&](const Instruction &earlier) {
        return earlier.mayWriteToMemory() && any_of(earlier.operands(), [&](const Value *operand) {
                   return getUnderlyingObject(operand) == local;
               });
    });
}

void check_unmanaged_function(const Managed &unmanaged)
{
    auto check = [&](const Value &value) {
        if (!holds_gc_pointer(value.getType()))
            return false;
        const Instruction *call = safepoint_before_load(unmanaged, value);
        for (const Use &use : value.uses())
            call = call ? call : unmanaged.safepoint_before(use);
        if (call)
            unmanaged.complain(*call, "a GC pointer is live across this call, in a function that "
                                      "names no collector; give the function gc "
                                      "\"statepoint-example\", or mark the call gc-leaf-function "
                                      "if it cannot collect");
        return call != nullptr;
    };
    if (none_of(unmanaged.function.args(), check))
        any_of(instructions(unmanaged.function), check);
}

} // namespace stackmap
