#include "pass/check/check.h"

#include "pass/ir/interior.h"
#include "pass/ir/placeholders.h"

namespace stackmap
{

static std::string how_it_escapes(const Use &use)
{
    const auto *call = dyn_cast<CallBase>(use.getUser());
    if (!call)
        return isa<ReturnInst>(use.getUser()) ? "returned" : "stored";
    if (!call->isArgOperand(&use))
        return call->isCallee(&use) ? "called" : "in a deopt bundle";
    return "passed to " + name_callee(*call) + ", which may keep it or collect";
}

static void check_interior_pointers(Job &job)
{
    if (has_flag(job.module, INTERIOR_FLAG))
        return;
    const std::string or_flag =
        ", or if the visitor can find an object from a pointer into it set the module flag " +
        INTERIOR_FLAG.str();
    InteriorPointers found = find_interior_pointers(job);
    for (const Use *use : found.escapes)
        job.refuse(*cast<Instruction>(use->getUser()),
                   "an interior pointer is " + how_it_escapes(*use) +
                       ", and would be taken for an object; use the base and an offset" +
                       (isa<StoreInst>(use->getUser())
                            ? ""
                            : ", or make the function internal and alwaysinline") +
                       or_flag);
    for (auto [conversion, safepoint] : found.crossings)
        job.refuse(*conversion,
                   std::string("an interior pointer made by ") +
                       (is_placeholder(conversion) ? "inttoptr or llvm.ptrmask" : "libc") +
                       " is live across " + name_call(*safepoint) +
                       ", and would be taken for an object; make it with "
                       "getelementptr, or if it is a number set the module flag "
                       "stackmap.tagged" +
                       or_flag);
}

static void check_values(Job &job, Function &function)
{
    for (Instruction &value : instructions(function)) {
        for (const Use &use : value.operands()) {
            if (isa<ScalableVectorType>(use->getType()) && is_gc_pointer(use->getType()) &&
                (needs_record(value) || job.liveness_of(function).crosses(use)))
                job.refuse(needs_record(value) ? value
                                               : *job.liveness_of(function).one_crossed_by(use),
                           "a scalable vector of GC pointers is passed to this call, or is live "
                           "across it, and a stack map cannot describe one; use a fixed vector");
        }
    }
}

static void check_function(Job &job, Function &function)
{
    if (function.isPresplitCoroutine() && uses_gc_pointers(function))
        job.refuse(function, "an LLVM coroutine would keep GC pointers in a frame that no scan "
                             "sees; use a fiber, or keep its state in a GC object");
    if (has_own_section(function) && has_safepoint(function))
        job.refuse(function, "a managed function has a section of its own, but the library knows "
                             "managed code by the pass's section; remove it");
}

void check(Job &job)
{
    check_interior_pointers(job);
    check_addresses(job);
    check_locals(job);
    if (!job.has_refused())
        check_unions(job);
    check_variadic_arguments(job);
    for (Function *function : job.functions) {
        check_for_llvm_faults(job, *function);
        if (!is_managed(*function))
            continue;
        check_function(job, *function);
        check_values(job, *function);
        check_calls(job, *function);
    }
}

} // namespace stackmap
