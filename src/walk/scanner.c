/* A scan's options. */
#include "walk/scanner.h"

#include "base/options.h"

sm_status sm_read_scan_options(sm_scan_options *ours, const sm_scan_options *given, sm_error *err)
{
    SM_TRY(sm_options_copy(ours, sizeof *ours, given, err));
    if (ours->flags & ~SM_KNOWN_SCAN_FLAGS)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "the scan flags 0x%x need a newer libstackmap",
                       ours->flags & ~SM_KNOWN_SCAN_FLAGS);
    if (ours->promotion_age > SM_OLDEST_AGE)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "promotion_age is %u, and can be at most %d",
                       ours->promotion_age, SM_OLDEST_AGE);
    if (ours->stack_delta % SM_WORD)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "stack_delta is %td; copy the stack to an address that is a multiple of 8",
                       ours->stack_delta);
    ours->size = sizeof *ours;
    return SM_OK;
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
