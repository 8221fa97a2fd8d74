/* The state of one scan, of one stack or several. It lives on the scanning thread's stack. */
#ifndef SM_WALK_SCANNER_H
#define SM_WALK_SCANNER_H

#include "marks/unmark.h"
#include "walk/walker.h"

/*
 * The older part of a stack is as cold as the table, so each frame fetches a later line. In a list
 * of fibers that line is of a later stack, since many fetches at once would stall.
 */
#define SM_STACK_BYTES_AHEAD 384
#define SM_STACKS_AHEAD 4
#define SM_FIRST_LINES_AHEAD 4

#define SM_KNOWN_SCAN_FLAGS (2U * SM_SCAN_GROW_DEFERRED - 1)

typedef struct sm_scanner {
    sm_visit_fn *visit;
    void *data;
    sm_derived_buffer *deferred;
    uint64_t stop_at; /* UINT64_MAX for none. */
    uint64_t stack_delta;
    sm_stays_young_fn *stays_young;
    sm_marker *marker;                /* NULL unless the scan leaves marks. */
    sm_visit_narrow_fn *visit_narrow; /* These two are NULL for the index's. */
    sm_visit_object_fn *visit_object;
    bool has_bounds;
    bool grows_deferred;
    bool stops_at_mark;
    bool watches_roots;     /* It has passed a mark, and left it in place. */
    bool has_changed_roots; /* Since then. */
    bool is_done;
    bool has_lost_derived; /* A scan inside the visitor took their room in `deferred`. */

    sm_context *const *contexts, *const *contexts_end; /* Those not yet begun. */
    uint64_t fetch_distance; /* From a frame to the line that it fetches. */
    sm_context *own_context; /* It stands for a null one. */

    /* For verify mode: the stack pointer of the first frame that was skipped for each, or 0. */
    uint64_t skipped_at_mark, skipped_at_stop;

    /* An older frame's derived pointer may need the value that a claimed register had at first. */
    uint64_t remembered; /* The columns of `first_value` that hold one. */
    sm_walker walker;
    uint64_t first_value[SM_NATIVE_ROOT_COLUMNS];
} sm_scanner;

/* Member by member: much of it is large, and a scan of a small fiber is brief. */
SM_INLINE void sm_scanner_init(sm_scanner *scanner, sm_index *index, sm_visit_fn *visit, void *data)
{
    sm_walker_init(&scanner->walker, index);
    scanner->visit = visit;
    scanner->data = data;
    scanner->deferred = NULL;
    scanner->stop_at = UINT64_MAX;
    scanner->stack_delta = 0;
    scanner->stays_young = NULL;
    scanner->marker = NULL;
    scanner->visit_narrow = NULL;
    scanner->visit_object = NULL;
    scanner->has_bounds = scanner->grows_deferred = scanner->has_lost_derived = false;
    scanner->stops_at_mark = scanner->watches_roots = scanner->has_changed_roots = false;
    scanner->own_context = NULL;
    scanner->remembered = 0;
}

/* Checks a caller's options, and fills `ours` from them. */
sm_status sm_read_scan_options(sm_scan_options *ours, const sm_scan_options *given, sm_error *err);

/* Whether the options can be used as they are, which spares a cold scan the code above. */
SM_INLINE bool sm_scan_options_are_plain(const sm_scan_options *given)
{
    return given && given->size == sizeof *given && !(given->flags & ~SM_KNOWN_SCAN_FLAGS) &&
           (given->stays_young || !(given->flags & SM_SCAN_LEAVE_MARKS)) && !given->stack_delta;
}

SM_INLINE void sm_scanner_give_marker(sm_scanner *scanner, const sm_scan_options *options,
                                      sm_marker *marker)
{
    sm_index *index = scanner->walker.index;
    scanner->stays_young = options->stays_young;
    scanner->stops_at_mark = options->flags & SM_SCAN_STOP_AT_MARK;
    if (!(options->flags & SM_SCAN_LEAVE_MARKS) || !scanner->visit || index->owner == SM_NO_OWNER)
        return;
    if (!index->has_left_marks)
        index->has_left_marks = true;
    marker->makes_idle = marker->has_written = marker->may_be_idle = false;
    marker->count = 0;
    marker->spacing = index->mark_spacing;
    marker->owner = index->owner;
    marker->pc_mask = index->pc_mask;
    marker->registry = &index->registry;
    scanner->marker = marker;
}

/* For options that have been read. `marker` is NULL to ignore the flags for marks. */
SM_INLINE void sm_scanner_apply(sm_scanner *scanner, const sm_scan_options *options,
                                sm_marker *marker)
{
    scanner->deferred = options->deferred;
    scanner->grows_deferred = options->flags & SM_SCAN_GROW_DEFERRED;
    scanner->stack_delta = (uint64_t)options->stack_delta;
    scanner->visit_narrow = options->visit_narrow;
    scanner->visit_object = options->visit_object;
    if (options->stop_at)
        scanner->stop_at = (uintptr_t)options->stop_at;
    scanner->has_bounds = options->stack_low || options->stack_high;
    if (scanner->has_bounds) {
        scanner->walker.stack_low = (uintptr_t)options->stack_low;
        scanner->walker.stack_high = (uintptr_t)options->stack_high;
    }
    if (marker && options->flags & (SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK))
        sm_scanner_give_marker(scanner, options, marker);
}

#define SM_RUNNING_STACK_MOVED \
    "stack_delta needs a context from sm_park: a running stack is where it runs"

/* Checks that the stack starts where the options say. */
sm_status sm_scanner_check_start(const sm_scanner *scanner, sm_context *context, sm_error *err);

/* Where a context is now. A null one stands for the calling thread's own. */
SM_INLINE sm_context *sm_scanner_place(const sm_scanner *scanner, sm_context *context)
{
    context =
        context ? sm_pointer((uintptr_t)context + scanner->stack_delta) : scanner->own_context;
    if (!context)
        __builtin_unreachable(); /* A list with a null in it comes with `own_context`. */
    return context;
}

SM_INLINE void sm_scanner_fetch_ahead(sm_scanner *scanner)
{
    scanner->fetch_distance = SM_STACK_BYTES_AHEAD;
    if (scanner->contexts_end - scanner->contexts <= SM_STACKS_AHEAD)
        return;
    uintptr_t later = (uintptr_t)scanner->contexts[SM_STACKS_AHEAD];
    scanner->fetch_distance = later - (uintptr_t)*scanner->contexts + SM_CACHE_LINE;
#pragma GCC unroll 4
    for (size_t line = 0; line < SM_FIRST_LINES_AHEAD; line++)
        __builtin_prefetch(sm_pointer(later + scanner->stack_delta + line * SM_CACHE_LINE));
}

/* Moves the walker to the top of the next stack. If there is none, sets `is_done`. */
SM_INLINE void sm_scanner_next_stack(sm_scanner *scanner)
{
    sm_walker *walker = &scanner->walker;
    sm_context *context;
    do {
        scanner->is_done = scanner->contexts == scanner->contexts_end;
        if (scanner->is_done)
            return;
        sm_scanner_fetch_ahead(scanner);
        context = sm_scanner_place(scanner, *scanner->contexts++);
        sm_registers_from_context(&walker->regs, context, walker->index->pc_mask);
    } while (walker->regs.sp == scanner->stop_at && (scanner->skipped_at_stop = walker->regs.sp));
    walker->interrupted = false;
    walker->descents = walker->landmark_sp = 0;
    if (SM_UNLIKELY(sm_is_idle(context))) {
        if (scanner->marker && scanner->marker->makes_idle)
            context->made_at = sm_context_made_at(context); /* The world sees to it. */
        else
            scanner->watches_roots = true;
    }
    if (scanner->marker)
        sm_marker_start(scanner->marker, context);
}

SM_INLINE bool sm_is_at_mark(const sm_walker *walker)
{
    return sm_is_mark((sm_return_address){walker->regs.pc}) && !walker->interrupted;
}

/* For a walker that is at a mark. Returns true if the scan may stop, and otherwise passes it. */
bool sm_scanner_meet_mark(sm_scanner *scanner);

#endif
