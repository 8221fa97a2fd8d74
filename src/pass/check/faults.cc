/* Those of LLVM's faults that the pass cannot steer round. docs/frames.md lists them all. */
#include "pass/check/check.h"

namespace stackmap
{

static const char *fault_of_jump(const CallBase &jump, const Target &target)
{
    constexpr unsigned REGCALL_REGISTERS_BEFORE_R12 = 7;
    if (target.faults.loses_arguments_in_growing_jump && target.grows_arguments(jump))
        return "this LLVM loses the stack arguments of a tail call that has more of them than its "
               "caller; give both the same number";
    if (target.faults.corrupts_registers_in_regcall_jump &&
        jump.getCallingConv() == CallingConv::X86_RegCall &&
        target.stack_words(jump, REGCALL_REGISTERS_BEFORE_R12))
        return "this LLVM corrupts r12 to r15 in an x86_regcallcc tail call; pass at most 7 "
               "integers "
               "and pointers";
    return nullptr;
}

static const char *fault_of_frame(const Function &function, const Target &target)
{
    const Faults &faults = target.faults;
    CallingConv::ID convention = function.getCallingConv();
    if (!target.has_convention(convention))
        return "LLVM lacks this calling convention on this CPU; use ccc or fastcc";
    if (faults.checks_signature_after_popping && pops_arguments(convention) &&
        signs_return_address(function) && target.stack_words(function))
        return "LLVM miscompiles a tailcc function that has stack arguments and signs its return "
               "address; pass at most 8 arguments, or do not sign it";
    if (!is_managed(function) || none_of(instructions(function), needs_record))
        return nullptr;
    if (faults.miscompiles_async_frame &&
        function.getAttributes().hasAttrSomewhere(Attribute::SwiftAsync))
        return "this LLVM miscompiles a swiftasync function on Windows; use LLVM 19 to 22, or pass "
               "the context as a plain argument";
    if (faults.loses_return_address_in_ghc && convention == CallingConv::GHC)
        return "a ghccc function does not save its return address, so no scan can pass it; use "
               "preserve_nonecc or tailcc, or make only tail calls";
    if (faults.misplaces_saves_of_preserve_all && convention == CallingConv::PreserveAll &&
        (function.isVarArg() || any_of(instructions(function), is_jump)))
        return "LLVM misplaces the saved registers of a preserve_allcc function that is variadic "
               "or "
               "makes a tail call; use preserve_mostcc";
    if (faults.omits_room_for_growing_jump && target.has_growing_jump(function) &&
        (is_over_aligned(function) || has_variable_alloca(function)))
        return "this LLVM gives wrong unwind data to a function that has a variable or "
               "over-aligned "
               "alloca, and a tail call with more stack arguments than its own; give both the same "
               "number";
    return nullptr;
}

void check_for_llvm_faults(Job &job, Function &function)
{
    if (const char *fault = fault_of_frame(function, job.target))
        job.refuse(function, fault);
    for (CallBase *jump : find_all<CallBase>(function, is_jump)) {
        if (const char *fault = fault_of_jump(*jump, job.target))
            job.refuse(*jump, fault);
    }
}

} // namespace stackmap
