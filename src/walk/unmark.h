/* Taking back what marks and idleness say, once it may no longer be so. */
#ifndef SM_WALK_UNMARK_H
#define SM_WALK_UNMARK_H

#include "walk/marker.h"

/* A world does not look at its idle fibers, unless this count of those woken has changed. */
extern _Atomic size_t sm_woken_count SM_HIDDEN;

SM_INLINE bool sm_is_idle(const sm_context *context)
{
    return context->home & SM_CONTEXT_IS_IDLE;
}

void sm_wake(sm_context *context);

/* `regs` has seen through the mark that stands at `slot`. */
void sm_take_out_mark(sm_index *index, const sm_registers *regs, uint64_t *slot);

/*
 * Wakes the stack whose context is at `place`, and takes out its marks as far as the frame whose
 * stack pointer is `last_sp`. It walks as `like` would, and fails as that would.
 */
sm_status sm_unmark(const sm_walker *like, sm_context *place, uint64_t last_sp, bool of_any_index,
                    sm_error *err);

#endif
