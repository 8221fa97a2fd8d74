/* The public scans. The kernel takes the frames that it can, and the walker each of the others. */
#include "walk/scan.h"

#include "compile/roots.h"
#include "walk/audit.h"
#include "walk/counting.h"
#include "walk/cursor.h"
#include "walk/kernel.h"
#include "walk/stubs.h"
#include "walk/trace.h"

static __attribute__((cold, noinline)) sm_status
advance_and_verify(sm_walker *walker, const sm_walk_frame *frame, sm_error *err)
{
    sm_walker callee = *walker;
    SM_TRY(sm_walker_advance(walker, frame, err));
    uint64_t code = sm_walker_instruction(&callee).value;
    bool is_loaded = sm_first_range(&walker->index->registry.loaded, code, code + 1);
    sm_status status = sm_verify_exit(walker->index->verifier, &callee.regs, is_loaded,
                                      callee.interrupted, &frame->exit, &walker->regs, err);
    return status == SM_OK ? SM_OK : sm_walker_blame(&callee, status, err);
}

/* A frame that may lead to another stack holds none of the addresses in between. */
static bool reaches(const sm_walker *walker, const sm_walk_frame *frame, uint64_t address)
{
    const sm_exit *exit = &frame->exit;
    if (walker->regs.sp >= address || exit->cfa < address || exit->kind == SM_EXIT_BY_SIGNAL)
        return false;
    return exit->cfa == address || frame->kind == SM_FRAME_MANAGED ||
           (exit->kind == SM_EXIT_BY_RULE && exit->rule.cfa_column == walker->regs.arch->sp_column);
}

/*
 * A callee can write to a frame's stack object or alloca. `stays_young` is not asked about a narrow
 * root, and is asked only once about a register that two frames share.
 */
static bool may_be_hidden(const sm_layout *layout, const sm_registers *regs)
{
    return !layout->object_count && !(layout->call->flags & SM_EXPOSES_SLOTS) &&
           !(layout->general && sm_has_narrow_root(layout->general)) &&
           !(layout->root_columns & regs->claimed);
}

/* It comes before the frame's roots are taken. */
static void plan_marks(const sm_batch *batch, const sm_walk_frame *frame)
{
    sm_marker *marker = batch->scanner->marker;
    const sm_walker *walker = &batch->scanner->walker;
    if (!may_be_hidden(&frame->layout, &walker->regs))
        sm_marker_restart(marker, frame->exit.cfa);
    else if (frame->exit.cfa >= marker->due)
        sm_marker_plan(marker, &walker->regs, frame->exit.cfa, batch->slot_count);
}

/* Only a frame at a safepoint needs `batch`. */
static __attribute__((noinline)) sm_status walk_frame(sm_scanner *scanner, sm_batch *batch,
                                                      sm_error *err)
{
    sm_walker *walker = &scanner->walker;
    sm_index *index = walker->index;
    sm_walk_frame frame;
    SM_TRY(sm_walker_identify(walker, &frame, err));
    if (SM_UNLIKELY(index->options.flags & SM_INDEX_TRACE))
        sm_trace_frame(walker, &frame);
    if (frame.kind == SM_FRAME_MANAGED) {
        if (index->recorder)
            sm_count_frames(&walker->found.module->counted, (sm_return_address){walker->regs.pc},
                            1);
        if (scanner->marker)
            plan_marks(batch, &frame);
        sm_status status = sm_batch_take_frame(batch, &frame, err);
        if (status != SM_OK)
            return sm_walker_blame(walker, status, err);
    }
    if (frame.kind == SM_FRAME_SCOPE && scanner->visit)
        sm_visit_run(frame.scope, scanner->visit, scanner->data);
    if (frame.kind == SM_FRAME_END) {
        sm_end_stack(scanner, batch);
        return SM_OK;
    }
    if (reaches(walker, &frame, scanner->stop_at)) {
        scanner->skipped_at_stop = frame.exit.cfa;
        sm_scanner_next_stack(scanner);
        return SM_OK;
    }
    /* Younger code holds the address of a scope's slots. */
    if (scanner->marker && frame.kind == SM_FRAME_SCOPE)
        sm_marker_restart(scanner->marker, frame.exit.cfa);
    else if (scanner->marker &&
             (frame.exit.kind != SM_EXIT_BY_RULE || frame.exit.cfa < walker->regs.sp))
        sm_marker_jump(scanner->marker, walker->regs.sp, frame.exit.cfa);
    return index->verifier ? advance_and_verify(walker, &frame, err)
                           : sm_walker_advance(walker, &frame, err);
}

static __attribute__((noinline)) void meet_mark(sm_batch *batch)
{
    sm_scanner *scanner = batch->scanner;
    bool stops = sm_scanner_meet_mark(scanner);
    if (scanner->walker.index->options.flags & SM_INDEX_TRACE)
        sm_trace_mark(stops);
    if (stops)
        sm_end_stack(scanner, batch);
}

/*
 * Goes on until the scan is done, or the walker must take a frame that is not at a safepoint.
 * Decoding that frame's unwind data needs as much stack as a batch, so the two never meet.
 */
static SM_HOT __attribute__((noinline)) sm_status gather_roots(sm_scanner *scanner, sm_error *err)
{
    sm_batch batch;
    sm_batch_init(&batch, scanner);
    sm_status status = SM_OK;
    while (status == SM_OK && !scanner->is_done) {
        sm_run_kernel(&batch);
        if (scanner->is_done)
            break;
        if (sm_is_at_mark(&scanner->walker))
            meet_mark(&batch);
        else if (sm_walker_find_safepoint(&scanner->walker))
            status = walk_frame(scanner, &batch, err);
        else
            break;
    }
    sm_batch_flush(&batch);
    return scanner->has_lost_derived ? sm_refuse_full_buffer(scanner, err) : status;
}

SM_INLINE sm_status walk_stacks(sm_scanner *scanner, sm_context *const *contexts, size_t count,
                                sm_error *err)
{
    scanner->contexts = contexts;
    scanner->contexts_end = contexts + count;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&scanner->walker.index->registry.epoch));
    sm_scanner_next_stack(scanner);
    while (!scanner->is_done) {
        SM_TRY(gather_roots(scanner, err));
        if (!scanner->is_done)
            SM_TRY(walk_frame(scanner, NULL, err));
    }
    return SM_OK;
}

/* One stack at a time, since a stack's roots can be read back only once they have been visited. */
static __attribute__((cold, noinline)) sm_status
walk_and_audit(sm_scanner *scanner, sm_context *const *contexts, size_t count, sm_error *err)
{
    for (size_t i = 0; i < count; i++) {
        scanner->skipped_at_mark = scanner->skipped_at_stop = 0;
        SM_TRY(walk_stacks(scanner, contexts + i, 1, err));
        SM_TRY(sm_audit(scanner, sm_scanner_place(scanner, contexts[i]), err));
    }
    return SM_OK;
}

/* A walk that fails here has failed in the scan, which went no further. */
static __attribute__((cold, noinline)) void withdraw_marks(const sm_scanner *scanner,
                                                           sm_context *const *contexts)
{
    for (; contexts < scanner->contexts; contexts++)
        sm_unmark(&scanner->walker, sm_scanner_place(scanner, *contexts), scanner->stop_at, false,
                  NULL);
}

SM_INLINE sm_status scan(sm_scanner *scanner, sm_context *const *contexts, size_t count,
                         sm_error *err)
{
    const sm_index *index = scanner->walker.index;
    sm_status status = SM_UNLIKELY(index->is_audited)
                           ? walk_and_audit(scanner, contexts, count, err)
                           : walk_stacks(scanner, contexts, count, err);
    if (SM_UNLIKELY(index->lacks_map) && status == SM_OK)
        status = sm_index_explain_no_map(index, err);
    if (SM_UNLIKELY(scanner->has_changed_roots ||
                    (status != SM_OK && scanner->marker && scanner->marker->has_written)))
        withdraw_marks(scanner, contexts);
    return status;
}

SM_HOT sm_status sm_scan_captured(sm_index *index, sm_context *context, sm_visit_fn *visit,
                                  void *data, sm_error *err)
{
    sm_scanner scanner;
    sm_prefetch_for_scan(index);
    sm_scanner_init(&scanner, index, visit, data);
    return scan(&scanner, &context, 1, err);
}

sm_status sm_scan_context(sm_index *index, sm_context *context, sm_visit_fn *visit, void *data,
                          sm_error *err)
{
    if (!context)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the context is null; sm_park gives one");
    return sm_scan_captured(index, context, visit, data, err);
}

SM_INLINE sm_status make_usable(const sm_scan_options **options, sm_scan_options *copy,
                                sm_error *err)
{
    const sm_scan_options *given = *options;
    if (SM_LIKELY(sm_scan_options_are_plain(given)))
        return SM_OK;
    *options = copy;
    return sm_read_scan_options(copy, given, err);
}

static sm_status refuse_deferring(sm_error *err)
{
    return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                   "deferring needs a context from sm_park: the slots of registers that a scan of "
                   "its own stack saves are gone when it returns");
}

/* A minor collection's scan is brief, so it is spared the list, and a frame of its own to step. */
SM_HOT sm_status sm_scan_captured_with(sm_index *index, sm_context *context,
                                       const sm_scan_options *options, sm_visit_fn *visit,
                                       void *data, sm_error *err)
{
    sm_prefetch_for_scan(index);
    sm_scan_options ours;
    sm_scanner scanner;
    sm_marker marker;
    SM_TRY(make_usable(&options, &ours, err));
    if (options->deferred)
        return refuse_deferring(err);
    sm_scanner_init(&scanner, index, visit, data);
    sm_scanner_apply(&scanner, options, &marker);
    scanner.own_context = context;
    if (scanner.has_bounds || scanner.stack_delta)
        SM_TRY(sm_scanner_check_start(&scanner, NULL, err));
    return scan(&scanner, &context, 1, err);
}

typedef struct request {
    sm_scanner scanner;
    sm_context *const *contexts;
    size_t count;
    sm_error *err;
    sm_status status;
    sm_marker marker;
} request;

static sm_status check_starts(const request *asked)
{
    const sm_scanner *scanner = &asked->scanner;
    for (size_t i = 0; (scanner->has_bounds || scanner->stack_delta) && i < asked->count; i++)
        SM_TRY(sm_scanner_check_start(scanner, asked->contexts[i], asked->err));
    return SM_OK;
}

static SM_HOT void serve(sm_context *own_context, void *data)
{
    request *asked = data;
    asked->scanner.own_context = own_context;
    asked->status = check_starts(asked);
    if (asked->status == SM_OK)
        asked->status = scan(&asked->scanner, asked->contexts, asked->count, asked->err);
}

SM_INLINE sm_status scan_list(sm_index *index, sm_context *const *contexts, size_t count,
                              const sm_scan_options *options, sm_visit_fn *visit, void *data,
                              bool makes_idle, sm_error *err)
{
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++)
        own_count += !contexts[i];
    if (own_count > 1)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "%zu contexts are null, and each would stand for this thread's stack; list "
                       "only stacks that are parked",
                       own_count);
    if (own_count && options->deferred)
        return refuse_deferring(err);

    request asked;
    sm_scanner_init(&asked.scanner, index, visit, data);
    sm_scanner_apply(&asked.scanner, options, &asked.marker);
    asked.marker.makes_idle = makes_idle;
    asked.contexts = contexts;
    asked.count = count;
    asked.err = err;
    if (own_count)
        sm_capture(serve, &asked);
    else
        serve(NULL, &asked);
    return asked.status;
}

sm_status sm_scan_for_world(sm_index *index, sm_context *const *contexts, size_t count,
                            const sm_scan_options *options, sm_visit_fn *visit, void *data,
                            bool makes_idle, sm_error *err)
{
    return scan_list(index, contexts, count, options, visit, data, makes_idle, err);
}

SM_HOT sm_status sm_scan_contexts(sm_index *index, sm_context *const *contexts, size_t count,
                                  const sm_scan_options *options, sm_visit_fn *visit, void *data,
                                  sm_error *err)
{
    sm_prefetch_for_scan(index);
    sm_scan_options ours;
    SM_TRY(make_usable(&options, &ours, err));
    if (!count)
        return SM_OK;
    if (!contexts)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the array of %zu contexts is null", count);
    return scan_list(index, contexts, count, options, visit, data, false, err);
}

sm_status sm_scan_parked_with(sm_index *index, sm_context *context, const sm_scan_options *options,
                              sm_visit_fn *visit, void *data, sm_error *err)
{
    return sm_scan_contexts(index, &context, 1, options, visit, data, err);
}
