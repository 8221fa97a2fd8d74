#include "generations.h"

#include "index/index.h"
#include "support/collector.h"

#include <stdlib.h>
#include <string.h>

#define MAJOR_PERIOD 7
#define UNMARK_PERIOD 31
#define LARGEST_COPY (8 << 20)

static struct {
    uint64_t (*mutator)(void);
    uint64_t result, collections;
    unsigned copy_period;
    char *stack_end;
} run;

static void check_by_cursor(sm_context *context, const sm_scan_options *options)
{
    sm_error err;
    sm_cursor cursor;
    sm_frame frame;
    gc_require(sm_cursor_init_with(&cursor, gc_index, context, options, &err), &err);
    while (gc_require(sm_cursor_skim(&cursor, &frame, &err), &err), frame.kind != SM_FRAME_END)
        gc_require(sm_cursor_visit(&cursor, gc_visit, NULL, &err), &err);
}

static void collect_at(sm_context *context, ptrdiff_t stack_delta)
{
    sm_error err;
    sm_scan_options whole = {.size = sizeof whole, .stack_delta = stack_delta}, marking = whole;
    bool is_major = run.collections % MAJOR_PERIOD == 0;
    marking.flags = SM_SCAN_LEAVE_MARKS | (is_major ? 0 : SM_SCAN_STOP_AT_MARK);
    marking.stays_young = gc_stays_young;
    (is_major ? gc_begin_collection : gc_begin_minor_collection)();
    gc_require(sm_scan_with(gc_index, context, &marking, gc_visit, NULL, &err), &err);

    gc_begin_check();
    if (context && run.collections % 3 == 0)
        check_by_cursor(context, &whole);
    else
        gc_require(sm_scan_with(gc_index, context, &whole, gc_visit, NULL, &err), &err);
    if (run.collections % UNMARK_PERIOD == 0)
        gc_require(sm_stack_unmark(gc_index, context, &whole, &err), &err);
    gc_end_collection();
}

/* The original is wiped meanwhile, so that nothing can be read from it. */
static void collect_copy(sm_context *context, void *unused)
{
    (void)unused;
    size_t size = (size_t)(run.stack_end - (char *)context);
    char *copy = size <= LARGEST_COPY ? malloc(size) : NULL;
    if (!copy) { /* This is a signal handler's own stack. */
        collect_at(context, 0);
        return;
    }
    memcpy(copy, context, size);
    memset(context, 0xdb, size);
    collect_at(context, copy - (char *)context);
    memcpy(context, copy, size);
    free(copy);
}

static void collect(void)
{
    if (run.collections++, run.copy_period && run.collections % run.copy_period == 0)
        sm_park(collect_copy, NULL);
    else
        collect_at(NULL, 0);
}

static void start(void *unused)
{
    (void)unused;
    run.result = run.mutator();
}

uint64_t run_with_generations(uint64_t (*mutator)(void), unsigned promotion_age,
                              unsigned copy_period)
{
    char end;
    run.mutator = mutator;
    run.collections = 0;
    run.copy_period = copy_period;
    run.stack_end = (char *)((uintptr_t)&end & ~(uintptr_t)15);
    gc_set_promotion_age(promotion_age);
    gc_index->mark_spacing = 32; /* So that even a short stack has marks. */
    gc_instead = collect;
    sm_enter(start, NULL);
    run.stack_end = NULL;
    gc_instead = NULL;
    return run.result;
}
