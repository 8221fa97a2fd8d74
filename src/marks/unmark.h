/* Taking back what marks and idleness say, once it may no longer be so. */
#ifndef SM_MARKS_UNMARK_H
#define SM_MARKS_UNMARK_H

#include "marks/marker.h"

/* A world does not look at its idle fibers, unless this count of those woken has changed. */
extern _Atomic size_t sm_woken_count SM_HIDDEN;

SM_INLINE bool sm_is_idle(const sm_context *context)
{
    return context->made_at & SM_CONTEXT_IS_IDLE;
}

void sm_wake(sm_context *context);

/* `regs` has seen through the mark that stands at `slot`. */
void sm_take_out_mark(const sm_registers *regs, uint64_t *slot, uint64_t pc_mask, uint16_t *owner);

#endif
