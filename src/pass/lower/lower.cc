#include "pass/lower/lower.h"

#include "pass/ir/aggregates.h"
#include "pass/ir/leaves.h"
#include "pass/ir/placeholders.h"
#include "pass/ir/undefined.h"
#include "pass/optimiser.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{

/* None of this is the IR's fault, but the fault of how the compiler was run. */
static void check_pipeline(Job &job)
{
    for (Function &function : job.module) {
        Progress progress = progress_of(function);
        if (function.isDeclaration() || progress == Progress::FINISHED)
            continue;
        if (is_managed(function) && progress != Progress::PROTECTED)
            job.refuse(function, "the pass's first stages have not seen this function; run "
                                 "`stackmap`, which has them all");
        else if (!function.hasGC() && !function.hasFnAttribute(WRITTEN_PLAIN) &&
                 !job.functions.empty() && uses_gc_pointers(function))
            job.refuse(function,
                       "a pass has made this function from a part of a managed one; leave "
                       "that pass out");
        else if (auto casts = find_all(function, is_plain_cast);
                 is_managed(function) && !casts.empty())
            job.refuse(*casts.front(), "an optimiser has run on this function without the plug-in, "
                                       "or a pass has cast a GC pointer; give the plug-in to every "
                                       "step that optimises");
    }
}

static void remove_placeholders(Function &function)
{
    for (CallInst *call :
         find_all<CallInst>(function, [](auto &one) { return is_placeholder(&one); })) {
        IRBuilder<> builder(call);
        Value *source = source_of_conversion(call);
        /* LLVM would list a constant as itself, and never move it. */
        if (is_conversion_to_gc(call) && isa<Constant>(source) && source->getType()->isIntOrPtrTy())
            source = opaque_copy(builder, source);
        if (source)
            replace_instruction(*call, plain_cast(builder, source, call->getType()));
        else
            call->eraseFromParent();
    }
}

static void lower_function(Job &job, Function &written)
{
    null_undefined_pointers(written);
    Function &function = split_off_saving_stub(make_jumps(job, written), job.target);
    removeUnreachableBlocks(function);
    if (!job.settings.is_unoptimised)
        hoist_tag_tests(function);
    route_through_thunks(function, job.target);
    if (has_safepoint(function)) {
        separate_invokes(function);
        split_aggregates(function);
    }
    null_undefined_pointers(function);
    if (has_safepoint(function)) {
        null_unused_lanes(function);
        remake_cheap_pointers(function);
        keep_in_frame_across_setjmp(function);
        keep_long_lived_in_frame(function);
        shape_frame(function, job.target);
        rewrite_safepoints(job, function);
        keep_branches_from_folding(function);
        cut_long_blocks(function);
        hide_listed_allocas_from_loops(function);
        if (job.target.faults.misplaces_slot_among_saves && may_use_scalable_vectors(function))
            fill_gap_among_saves(function);
    }
    remove_placeholders(function);
    keep_roots_from_folding(function);
    keep_debug_values_behind_labels(function);
    if (job.target.faults.crashes_loading_root_into_lane)
        keep_roots_out_of_lanes(function);
    set_progress(function, Progress::LOWERED);
}

void lower(Job &job)
{
    check_pipeline(job);
    if (!job.has_refused()) {
        inline_polls(job);
        for (Function *function : job.functions) {
            lower_intrinsics(*function);
            mark_leaves(*function, job.analyses);
        }
        infer_leaves(job.functions);
    }
    end_optimising(job);
    if (job.has_refused())
        return;

    for (Function *function : SmallVector<Function *>(job.functions)) {
        lower_thread_locals(job, *function);
        if (job.analyses.getResult<TargetIRAnalysis>(*function).supportsScalableVectors())
            function->addFnAttr(HAS_SCALABLE_VECTORS);
        shape_any_frame(*function, job.target);
        function->removeFnAttr(WRITTEN_PLAIN);
        if (is_managed(*function))
            lower_function(job, *function);
        else
            set_progress(*function, Progress::NEW);
    }
    erase_unused_placeholders(job.module);
}

} // namespace stackmap
