#include "pass/prepare/prepare.h"

#include "pass/ir/aggregates.h"
#include "pass/ir/leaves.h"
#include "pass/ir/tail_calls.h"
#include "pass/ir/undefined.h"
#include "pass/optimiser.h"

#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{

/* LLVM promises these a jump. As `musttail` they stay one, whatever the optimiser does. */
static void keep_guaranteed_tail_calls(Function &function, const Target &target,
                                       function_ref<bool(const CallInst &)> is_wanted)
{
    for (CallInst *call : find_all<CallInst>(function, is_wanted)) {
        if (pops_arguments(function.getCallingConv()) &&
            call->getType() == function.getReturnType() && may_become_jump(*call, target))
            make_jump(*call);
    }
    removeUnreachableBlocks(function);
}

void prepare(Job &job)
{
    shield_finished_functions(job.module);
    read_managed_c(job);
    list_globals(job);
    if (!is_for_this_pass(job))
        return;
    begin_optimising(job);
    SmallVector<Function *> polled = job.managed_functions();
    choose_managed_functions(job);
    disown_libc_names(job.module, job.analyses);
    for (Function *function : job.managed_functions()) {
        undo_statepoints(job, *function);
        expand_intrinsics(*function, job.analyses);
        flatten_deopt_values(*function);
        give_errors_a_local(*function);
        hide_casts(*function);
        /* These cannot wait, as the return that follows one is about to go. */
        keep_guaranteed_tail_calls(*function, job.target,
                                   [](const CallInst &call) { return call.doesNotReturn(); });
    }
    for (Function *function : job.functions)
        mark_leaves(*function, job.analyses);
    place_polls(job, polled);
    infer_leaves(job.functions);
    remove_false_claims(job);
    inline_macros(job);

    for (Function *function : job.managed_functions()) {
        removeUnreachableBlocks(*function);
        if (uses_gc_pointers(*function)) {
            prepare_locals(*function, job.analyses);
            split_aggregates(*function);
            expand_uses_of_bases(*function);
            delay_entry_poll(*function);
        }
        null_undefined_pointers(*function);
        keep_guaranteed_tail_calls(*function, job.target, [](const CallInst &) { return true; });
    }
    for (Function *function : job.functions) {
        limit_inlining(*function, job.target);
        set_progress(*function, Progress::PREPARED);
    }
}

} // namespace stackmap
