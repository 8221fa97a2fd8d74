/* Which functions are managed, and which of them may be inlined where. */
#include "pass/prepare/prepare.h"

#include <llvm/IR/BuiltinGCs.h>
#include <llvm/IR/GCStrategy.h>

namespace stackmap
{

static bool should_be_managed(const Function &function)
{
    return function.hasGC() ? is_managed(function) : uses_gc_pointers(function);
}

static void check_strategy(Job &job, const Function &function)
{
    if (function.hasGC() && !is_managed(function) &&
        none_of(GCRegistry::entries(),
                [&](const auto &entry) { return entry.getName() == function.getGC(); }))
        job.refuse(function, "LLVM has no collector named \"" + function.getGC() +
                                 "\"; write gc \"" + STRATEGY + "\"");
}

/*
 * On another target, address space 1 may have nothing to do with a collector. Managed C may copy
 * structs of GC pointers as bytes, across calls, in a file that has no managed function.
 */
bool is_for_this_pass(Job &job)
{
    linkAllBuiltinGCs();
    for (const Function *function : job.functions)
        check_strategy(job, *function);
    SmallVector<Function *> named = job.managed_functions();
    if (job.target.cpu == Target::UNKNOWN && !named.empty())
        job.refuse(*named.front(),
                   "the pass is not for " + Triple(job.module.getTargetTriple()).str() +
                       "; it is for x86-64, for AArch64 other than on Windows, and from "
                       "LLVM 19 for RISC-V 64");
    bool is_managed_c = has_flag(job.module, MANAGED_C_FLAG);
    return !job.has_refused() && job.target.cpu != Target::UNKNOWN &&
           any_of(job.module, [&](const Function &function) {
               return !function.isDeclaration() && progress_of(function) != Progress::FINISHED &&
                      (is_managed_c || should_be_managed(function));
           });
}

/* The code generator's outliner would misplace roots. */
void choose_managed_functions(Job &job)
{
    for (Function *function : job.functions) {
        if (!should_be_managed(*function)) {
            function->addFnAttr(WRITTEN_PLAIN);
            continue;
        }
        function->setGC(STRATEGY.str());
        function->addFnAttr("nooutline");
    }
}

/*
 * Managed code that is inlined into C or into a coroutine would meet what the checks never saw.
 * Without this, they could refuse at -O2 what they accept at -O0.
 */
void limit_inlining(Function &function, const Target &target)
{
    bool takes_nothing = function.isPresplitCoroutine() ||
                         (target.faults.omits_room_for_growing_jump && is_managed(function) &&
                          target.has_growing_jump(function));
    for (CallBase *call : find_all<CallBase>(function)) {
        if (call->isInlineAsm() || isa<IntrinsicInst>(call))
            continue;
        const Function *callee = call->getCalledFunction();
        if (takes_nothing || (!is_managed(function) && (!callee || is_managed(*callee))))
            call->setIsNoInline();
    }
}

} // namespace stackmap
