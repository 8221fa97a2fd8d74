/* Calls that LLVM has no statepoint for, even through a thunk. */
#include "pass/check/check.h"

namespace stackmap
{

static const char *fault_of_safepoint(const CallBase &call, const Target &target)
{
    auto deopt = call.getOperandBundle(LLVMContext::OB_deopt);
    if (deopt &&
        any_of(deopt->Inputs, [](Value *value) { return value->getType()->isAggregateType(); }))
        return "a struct or array is in a deopt bundle; pass its fields";
    if (deopt &&
        any_of(deopt->Inputs, [](Value *value) { return is_odd_vector(value->getType()); }))
        return "a vector in a deopt bundle has an odd number or size of lanes; pass its lanes";
    if (any_of(call.args(), [](const Value *argument) { return argument->isSwiftError(); }))
        return "LLVM miscompiles a statepoint with a swifterror argument; return the error, or "
               "pass "
               "a plain pointer";
    if (isa<InvokeInst>(call) && !cast<InvokeInst>(call).getUnwindDest()->isLandingPad())
        return "LLVM has no statepoint for an invoke with a catchswitch or cleanuppad; use a "
               "landingpad";
    if (call.hasFnAttr(PATCH_BYTES) &&
        (call.getFunctionType()->isVarArg() ||
         !target.returns_in_registers(call.getType(), call.getCallingConv())))
        return "LLVM cannot leave room to patch a call that is variadic or has a large result; "
               "call "
               "a plainer function";
    return nullptr;
}

void check_calls(Job &job, Function &function)
{
    for (CallBase *call : find_all<CallBase>(function, needs_record)) {
        if (const char *fault = fault_of_safepoint(*call, job.target))
            job.refuse(*call, fault);
    }
}

} // namespace stackmap
