/* The public scans. The kernel takes the frames that it can, and the walker each of the others. */
#include "base/options.h"
#include "walk/counting.h"
#include "walk/kernel.h"
#include "walk/trace.h"

static __attribute__((cold, noinline)) sm_status
advance_and_verify(sm_walker *walker, const sm_walk_frame *frame, sm_error *err)
{
    sm_walker callee = *walker;
    SM_TRY(sm_walker_advance(walker, frame, err));
    sm_status status = sm_verify_exit(walker->index->verifier, &callee.regs, callee.interrupted,
                                      &frame->exit, &walker->regs, err);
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
        sm_status status = sm_batch_take_frame(batch, &frame, err);
        if (status != SM_OK)
            return sm_walker_blame(walker, status, err);
    }
    if (frame.kind == SM_FRAME_END || reaches(walker, &frame, scanner->stop_at)) {
        sm_scanner_next_stack(scanner);
        return SM_OK;
    }
    return index->verifier ? advance_and_verify(walker, &frame, err)
                           : sm_walker_advance(walker, &frame, err);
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
        if (scanner->is_done || !sm_walker_find_safepoint(&scanner->walker))
            break;
        status = walk_frame(scanner, &batch, err);
    }
    sm_batch_flush(&batch);
    return scanner->has_lost_derived ? sm_refuse_full_buffer(scanner->deferred, err) : status;
}

/* Member by member: much of it is large, and a scan of a small fiber is brief. */
SM_INLINE void start(sm_scanner *scanner, sm_index *index, sm_visit_fn *visit, void *data)
{
    sm_prefetch_for_scan(index);
    sm_walker_init(&scanner->walker, index);
    scanner->visit = visit;
    scanner->data = data;
    scanner->deferred = NULL;
    scanner->stop_at = UINT64_MAX;
    scanner->has_bounds = scanner->has_lost_derived = false;
    scanner->own_context = NULL;
    scanner->remembered = 0;
}

SM_INLINE sm_status scan(sm_scanner *scanner, sm_context *const *contexts, size_t count,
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

SM_HOT sm_status sm_scan_captured(sm_index *index, sm_context *context, sm_visit_fn *visit,
                                  void *data, sm_error *err)
{
    sm_scanner scanner;
    start(&scanner, index, visit, data);
    return scan(&scanner, &context, 1, err);
}

sm_status sm_scan_context(sm_index *index, sm_context *context, sm_visit_fn *visit, void *data,
                          sm_error *err)
{
    if (!context)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the context is null; sm_park gives one");
    return sm_scan_captured(index, context, visit, data, err);
}

static sm_status apply_options(sm_scanner *scanner, const sm_scan_options *given, sm_error *err)
{
    sm_scan_options options;
    SM_TRY(sm_options_copy(&options, sizeof options, given,
                           SM_SIZE_THROUGH(sm_scan_options, deferred), err));
    scanner->deferred = options.deferred;
    if (options.stop_at)
        scanner->stop_at = (uintptr_t)options.stop_at;
    scanner->has_bounds = options.stack_low || options.stack_high;
    if (scanner->has_bounds) {
        scanner->walker.stack_low = (uintptr_t)options.stack_low;
        scanner->walker.stack_high = (uintptr_t)options.stack_high;
    }
    return SM_OK;
}

typedef struct request {
    sm_scanner scanner;
    sm_context *const *contexts;
    size_t count;
    sm_error *err;
    sm_status status;
} request;

static sm_status check_starts(const request *asked)
{
    const sm_walker *walker = &asked->scanner.walker;
    for (size_t i = 0; asked->scanner.has_bounds && i < asked->count; i++) {
        sm_context *context = asked->contexts[i] ? asked->contexts[i] : asked->scanner.own_context;
        uint64_t sp = (uintptr_t)(context + 1);
        if (sp < walker->stack_low || sp > walker->stack_high)
            return SM_FAIL(
                asked->err, SM_ERR_BAD_STACK, context->return_address & walker->index->pc_mask,
                "the stack starts at 0x%" PRIx64 ", outside the bounds given for it", sp);
    }
    return SM_OK;
}

static void serve(sm_context *own_context, void *data)
{
    request *asked = data;
    asked->scanner.own_context = own_context;
    asked->status = check_starts(asked);
    if (asked->status == SM_OK)
        asked->status = scan(&asked->scanner, asked->contexts, asked->count, asked->err);
}

sm_status sm_scan_contexts(sm_index *index, sm_context *const *contexts, size_t count,
                           const sm_scan_options *options, sm_visit_fn *visit, void *data,
                           sm_error *err)
{
    request asked;
    start(&asked.scanner, index, visit, data);
    SM_TRY(apply_options(&asked.scanner, options, err));
    if (!count)
        return SM_OK;
    if (!contexts)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the array of %zu contexts is null", count);
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++)
        own_count += !contexts[i];
    if (own_count > 1)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "%zu contexts are null, and each would stand for this thread's stack; list "
                       "only stacks that are parked",
                       own_count);
    if (own_count && asked.scanner.deferred)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "deferring needs a context from sm_park: the slots of registers that a scan "
                       "of its own stack saves are gone when it returns");

    asked.contexts = contexts;
    asked.count = count;
    asked.err = err;
    if (own_count)
        sm_capture(serve, &asked);
    else
        serve(NULL, &asked);
    return asked.status;
}

sm_status sm_scan_with(sm_index *index, sm_context *context, const sm_scan_options *options,
                       sm_visit_fn *visit, void *data, sm_error *err)
{
    return sm_scan_contexts(index, &context, 1, options, visit, data, err);
}
