/* A scan's options, and what it does at a mark. */
#include "walk/scanner.h"

#include "base/options.h"

sm_status sm_read_scan_options(sm_scan_options *ours, const sm_scan_options *given, sm_error *err)
{
    SM_TRY(sm_options_copy(ours, sizeof *ours, given, err));
    if (ours->flags & ~SM_KNOWN_SCAN_FLAGS)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "the scan flags 0x%x need a newer libstackmap",
                       ours->flags & ~SM_KNOWN_SCAN_FLAGS);
    if (ours->flags & SM_SCAN_LEAVE_MARKS && !ours->stays_young)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "SM_SCAN_LEAVE_MARKS needs stays_young in the options; if every survivor "
                       "becomes old, give it a function that returns false");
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
    if (scanner->stack_delta && sm_context_made_at(place) != (uintptr_t)context)
        return SM_FAIL(
            err, SM_ERR_ARGUMENT, 0,
            "there is no copy of the context %p at %p; stack_delta is the copy's address "
            "less the original's, and the copy must include the context",
            (void *)context, (const void *)place);
    return SM_OK;
}

/* Another index may serve another heap, so its marks say nothing of this one's roots. */
SM_HOT bool sm_scanner_meet_mark(sm_scanner *scanner)
{
    sm_walker *walker = &scanner->walker;
    sm_registers *regs = &walker->regs;
    bool is_own =
        sm_relay_owner(sm_relay_of((sm_return_address){regs->pc})) == walker->index->owner;
    if (is_own && scanner->stops_at_mark) {
        scanner->skipped_at_mark = regs->sp;
        return true;
    }
    uint64_t slot = regs->pc_at;
    sm_see_through_mark(regs);
    if (is_own && scanner->marker) {
        sm_take_out_mark(regs, sm_pointer(slot), walker->index->pc_mask, &walker->index->owner);
        regs->pc_at = slot;
    } else {
        scanner->watches_roots |= is_own;
    }
    return false;
}
