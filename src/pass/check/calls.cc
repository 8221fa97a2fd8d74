/* Calls that LLVM has no statepoint for, even through a thunk. */
#include "pass/check/check.h"

namespace stackmap
{

static const char *fault_of_safepoint(const CallBase &call, const Target &target)
{
    if (isa<InvokeInst>(call) && !cast<InvokeInst>(call).getUnwindDest()->isLandingPad())
        return "LLVM has no statepoint for an invoke with a catchswitch or cleanuppad; use a "
               "landingpad";
    if (call.hasFnAttr(PATCH_BYTES) &&
        (call.getFunctionType()->isVarArg() ||
         call.getAttributes().hasAttrSomewhere(Attribute::SwiftError) ||
         !target.returns_in_registers(call.getType(), call.getCallingConv())))
        return "LLVM cannot leave room to patch a call that is variadic or has a large result or a "
               "swifterror; "
               "call a plainer function";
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
