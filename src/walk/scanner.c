/* A scan's options. */
#include "walk/scanner.h"

#include "base/options.h"

#define KNOWN_FLAGS (2U * SM_SCAN_GROW_DEFERRED - 1)

SM_HOT sm_status sm_read_scan_options(sm_scan_options *ours, const sm_scan_options *given,
                                      sm_error *err)
{
    if (given && given->size == sizeof *given)
        *ours = *given;
    else
        SM_TRY(sm_options_copy(ours, sizeof *ours, given,
                               SM_SIZE_THROUGH(sm_scan_options, deferred), err));
    if (ours->flags & ~KNOWN_FLAGS)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "the scan flags 0x%x need a newer libstackmap",
                       ours->flags & ~KNOWN_FLAGS);
    if (ours->promotion_age > SM_OLDEST_AGE)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "promotion_age is %u, and can be at most %d",
                       ours->promotion_age, SM_OLDEST_AGE);
    if (ours->stack_delta % SM_WORD)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "stack_delta is %td; copy the stack to an address that is a multiple of 8",
                       ours->stack_delta);
    ours->size = sizeof *ours;
    ours->promotion_age += !ours->promotion_age;
    return SM_OK;
}

static void give_marker(sm_scanner *scanner, const sm_scan_options *options, sm_marker *marker)
{
    sm_index *index = scanner->walker.index;
    bool is_asked = options->flags & SM_SCAN_LEAVE_MARKS && scanner->visit;
    marker->leaves_marks = is_asked && index->owner != SM_NO_OWNER && sm_can_return_through_marks();
    marker->stops_at_mark = options->flags & SM_SCAN_STOP_AT_MARK;
    marker->spacing = index->mark_spacing;
    marker->promotion_age = (uint8_t)options->promotion_age;
    if (is_asked && !index->has_left_marks)
        index->has_left_marks = true;
    if (marker->leaves_marks || marker->stops_at_mark)
        scanner->marker = marker;
}

SM_HOT void sm_scanner_apply(sm_scanner *scanner, const sm_scan_options *options, sm_marker *marker)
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
        give_marker(scanner, options, marker);
}

sm_status sm_scanner_check_start(const sm_scanner *scanner, sm_context *context, sm_error *err)
{
    const sm_walker *walker = &scanner->walker;
    if (scanner->stack_delta && !context)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, SM_RUNNING_STACK_MOVED);
    const sm_context *place = sm_scanner_place(scanner, context);
    uint64_t sp = (uintptr_t)(place + 1);
    if (sp < walker->stack_low || sp > walker->stack_high)
        return SM_FAIL(err, SM_ERR_BAD_STACK,
                       scanner->stack_delta ? 0 : place->return_address & walker->index->pc_mask,
                       "the stack starts at 0x%" PRIx64 ", outside the bounds given for it", sp);
    if (scanner->stack_delta && place->home != context)
        return SM_FAIL(
            err, SM_ERR_ARGUMENT, 0,
            "there is no copy of the context %p at %p; stack_delta is the copy's address "
            "less the original's, and the copy must include the context",
            (void *)context, (const void *)place);
    return SM_OK;
}
