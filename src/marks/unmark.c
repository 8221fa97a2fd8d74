#include "marks/unmark.h"

_Atomic size_t sm_woken_count;

void sm_wake(sm_context *context)
{
    if (!sm_is_idle(context))
        return;
    context->made_at = sm_context_made_at(context);
    sm_woken_count++;
}

/* A mark is left only where it can be changed back. If even so it cannot, none is trusted again. */
void sm_take_out_mark(const sm_registers *regs, uint64_t *slot, uint64_t pc_mask, uint16_t *owner)
{
    if (!sm_replace_return_address(slot, regs->pc, regs->sp - regs->delta, pc_mask))
        *owner = sm_new_owner();
}
