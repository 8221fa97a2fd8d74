#include "walk/unmark.h"

#include "walk/cursor.h"

_Atomic size_t sm_woken_count;

void sm_wake(sm_context *context)
{
    if (!sm_is_idle(context))
        return;
    context->home = sm_context_home(context);
    sm_woken_count++;
}

/* A mark is left only where it can be changed back. If even so it cannot, none is trusted again. */
void sm_take_out_mark(sm_index *index, const sm_registers *regs, uint64_t *slot)
{
    if (!sm_replace_return_address(slot, regs->pc, regs->sp - regs->delta, index->pc_mask))
        index->owner = sm_new_owner();
}

sm_status sm_unmark(const sm_walker *like, sm_context *place, uint64_t last_sp, bool of_any_index,
                    sm_error *err)
{
    sm_cursor_state cursor;
    sm_walker *walker = &cursor.scanner.walker;
    sm_scanner_init(&cursor.scanner, like->index, NULL, NULL);
    walker->stack_low = like->stack_low;
    walker->stack_high = like->stack_high;
    sm_wake(place);
    sm_cursor_start(&cursor, place);
    do {
        SM_TRY(sm_cursor_step(&cursor, err));
        if (cursor.mark && (cursor.is_mark_own || of_any_index))
            sm_take_out_mark(like->index, &walker->regs, cursor.mark);
    } while (cursor.frame.kind != SM_FRAME_END && walker->regs.sp != last_sp);
    return SM_OK;
}
