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

/* Nothing but a load or a store tells whether an error is a GC pointer. */
static void check_error_type(Job &job, Argument &error)
{
    auto is_access = [](const User *user) { return isa<LoadInst, StoreInst>(user); };
    if (!error.isSwiftError() || error.use_empty() || any_of(error.users(), is_access))
        return;
    for (CallBase *call : find_all<CallBase>(*error.getParent(), is_safepoint)) {
        if (!call->hasArgument(&error) &&
            job.liveness_of(*error.getParent()).follows_safepoint(*call))
            return job.refuse(*call, "a swifterror may be live across this call, and nothing says "
                                     "whether it is a GC pointer; load it once, with its type");
    }
}

void check_calls(Job &job, Function &function)
{
    for (Argument &parameter : function.args())
        check_error_type(job, parameter);
    for (CallBrInst *assembly : find_all<CallBrInst>(function)) {
        if (holds_gc_pointer(assembly->getType()))
            job.refuse(*assembly, "an output of `asm goto` is a GC pointer; have it write to a "
                                  "local variable in memory");
    }
    for (CallBase *call : find_all<CallBase>(function, needs_record)) {
        if (const char *fault = fault_of_safepoint(*call, job.target))
            job.refuse(*call, fault);
    }
}

} // namespace stackmap
