#ifndef SM_WALK_LEFT_STACK_H
#define SM_WALK_LEFT_STACK_H

#include "walk/walker.h"

/* A stack that was left at an unknown place. */
typedef struct sm_left_stack {
    sm_span memory;         /* It ends where the stack does. */
    uint64_t once_at;       /* Where a frame has been, so the first frame lies above. */
    const sm_context *held; /* Only the frames younger than this count, unless it is NULL. */
} sm_left_stack;

/* Returns the return address of a live managed frame, or 0. */
uint64_t sm_find_left_frame(sm_index *index, const sm_left_stack *left);

#endif
