/* The scan: a kernel for runs of plain frames, and the general path for each frame between. */
#include "base/options.h"
#include "profile/counters.h"
#include "walk/native.h"
#include "walk/scanner.h"
#include "walk/trace.h"
#include "walk/verify.h"

/* Verifying or tracing, with no kernel. */
static __attribute__((cold)) sm_status advance_watched(sm_walker *walker,
                                                       const sm_walk_frame *frame, sm_error *err)
{
    sm_walker callee = *walker;
    SM_TRY(sm_walker_advance(walker, frame, err));
    if (!walker->index->verifier || frame->stepping == SM_BY_LINK)
        return SM_OK;
    sm_status status = sm_verify_step(walker->index->verifier, &callee, frame, &walker->regs, err);
    return status == SM_OK ? SM_OK : sm_walker_blame(&callee, status, err);
}

/* A frame that may lead to another stack holds none of the addresses in between. */
static bool reaches(const sm_walker *walker, const sm_walk_frame *frame, uint64_t address)
{
    if (walker->regs.sp >= address || frame->cfa < address || frame->stepping == SM_BY_SIGNAL)
        return false;
    return frame->cfa == address || frame->shape ||
           (frame->stepping == SM_BY_RULE &&
            frame->foreign_rule.cfa_column == walker->regs.arch->sp_column);
}

static sm_status scan_frames(sm_scanner *scanner, sm_error *err)
{
    sm_walker *walker = &scanner->walker;
    sm_index *index = walker->index;
    SM_READ_UNTIL_RETURN(sm_walker_enter(walker));
    const sm_range *counted_range = NULL;
    uint32_t watched = index->registry.options.flags & (SM_INDEX_VERIFY | SM_INDEX_TRACE);
    for (;;) {
        const sm_step *step = index->kernel && !walker->interrupted && walker->regs.pc_at
                                  ? index->kernel(scanner)
                                  : sm_walker_find_step(walker);
        if (scanner->has_ended)
            return SM_OK;
        sm_walk_frame frame;
        SM_TRY(sm_walker_identify(walker, step, &frame, err));
        if (SM_UNLIKELY(watched & SM_INDEX_TRACE))
            sm_trace_frame(walker, &frame);
        if (frame.kind == SM_FRAME_END)
            return SM_OK;

        if (SM_UNLIKELY(index->registry.recorder) && frame.shape)
            sm_count_frame(&index->registry, &counted_range, walker->regs.pc);
        sm_status status = frame.shape ? sm_take_roots(scanner, frame.shape, frame.sp, err) : SM_OK;
        if (status != SM_OK)
            return sm_walker_blame(walker, status, err);
        if (reaches(walker, &frame, scanner->stop_at))
            return SM_OK;
        SM_TRY(SM_UNLIKELY(watched) ? advance_watched(walker, &frame, err)
                                    : sm_walker_advance(walker, &frame, err));
    }
}

static sm_status apply_options(sm_scanner *scanner, const sm_scan_options *options, sm_error *err)
{
    sm_walker *walker = &scanner->walker;
    scanner->deferred = options->deferred;
    if (options->stop_at)
        scanner->stop_at = (uintptr_t)options->stop_at;
    if (!options->stack_low && !options->stack_high)
        return SM_OK;

    scanner->has_bounds = true;
    walker->stack_low = (uintptr_t)options->stack_low;
    walker->stack_high = (uintptr_t)options->stack_high;
    if (walker->regs.sp < walker->stack_low || walker->regs.sp > walker->stack_high)
        return SM_FAIL(err, SM_ERR_BAD_STACK, walker->regs.pc,
                       "the stack starts at 0x%" PRIx64 ", outside the bounds given for it",
                       walker->regs.sp);
    return SM_OK;
}

static sm_status scan(sm_index *index, sm_context *context, const sm_scan_options *options,
                      sm_visit_fn *visit, void *data, sm_error *err)
{
    /* Set member by member: the buffers are large, and a scan of a small fiber is brief. */
    sm_scanner scanner;
    sm_walker_init(&scanner.walker, index);
    sm_registers_from_context(&scanner.walker.regs, context, index->pc_mask);
    scanner.visit = visit;
    scanner.data = data;
    scanner.deferred = NULL;
    scanner.stop_at = UINT64_MAX;
    scanner.has_bounds = scanner.has_ended = false;
    scanner.slot_count = scanner.derived_count = 0;
    scanner.stretches = 0;
    scanner.expects_depth = atomic_load_explicit(&index->last_was_deep, memory_order_relaxed);
    if (options)
        SM_TRY(apply_options(&scanner, options, err));
    if (scanner.walker.regs.sp == scanner.stop_at)
        return SM_OK;

    sm_status status = scan_frames(&scanner, err);
    if (scanner.expects_depth != (scanner.stretches > 1))
        atomic_store_explicit(&index->last_was_deep, scanner.stretches > 1, memory_order_relaxed);
    sm_flush_roots(&scanner);
    return status;
}

sm_status sm_scan_captured(sm_index *index, sm_context *context, sm_visit_fn *visit, void *data,
                           sm_error *err)
{
    return scan(index, context, NULL, visit, data, err);
}

sm_status sm_scan_context(sm_index *index, sm_context *context, sm_visit_fn *visit, void *data,
                          sm_error *err)
{
    if (!context)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the context is null; sm_park gives one");
    return scan(index, context, NULL, visit, data, err);
}

typedef struct own_scan {
    sm_index *index;
    const sm_scan_options *options;
    sm_visit_fn *visit;
    void *data;
    sm_error *err;
    sm_status status;
} own_scan;

static void scan_own_stack(sm_context *context, void *data)
{
    own_scan *own = data;
    own->status = scan(own->index, context, own->options, own->visit, own->data, own->err);
}

sm_status sm_scan_with(sm_index *index, sm_context *context, const sm_scan_options *options,
                       sm_visit_fn *visit, void *data, sm_error *err)
{
    sm_scan_options ours;
    SM_TRY(sm_options_copy(&ours, sizeof ours, options, SM_SIZE_THROUGH(sm_scan_options, deferred),
                           err));
    if (context)
        return scan(index, context, &ours, visit, data, err);
    if (ours.deferred)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "deferring needs a context from sm_park: the slots of registers that a scan "
                       "of its own stack saves are gone when it returns");

    own_scan own = {index, &ours, visit, data, err, SM_OK};
    sm_capture(scan_own_stack, &own);
    return own.status;
}
