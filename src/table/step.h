/* A step is a shape boiled down to half a cache line, for the scan kernels. */
#ifndef SM_TABLE_STEP_H
#define SM_TABLE_STEP_H

#include "table/shape.h"

#define SM_MOST_STEP_WORDS 1023

/* A plain frame's roots are all bases, in words of the stack at fixed offsets. */
enum {
    SM_STEP_PLAIN = 1,
    SM_STEP_FRAME_POINTER = 2, /* The size holds only if the frame pointer bears it out. */
    SM_STEP_DYNAMIC = 4,       /* Only the frame pointer gives its size. */
};

typedef struct sm_step {
    int16_t
        offsets[SM_INLINE_ROOTS]; /* From sp, or a dynamic frame's CFA. The shape has any more. */
    const sm_shape *shape;
    uint16_t zone;
    /* Columns saved or lost. The kernel follows a frame pointer at once, so that is left out. */
    uint16_t changed_columns;
    uint8_t kind; /* 0 unless it is plain. */
    uint8_t root_count;
    int8_t ra_word; /* From the CFA. A frame pointer points to the word below it. */
} sm_step;

_Static_assert(sizeof(sm_step) == SM_CACHE_LINE / 2, "a step must not straddle cache lines");

void sm_step_from_shape(sm_step *step, const sm_arch *arch, const sm_shape *shape);

/* The least size that holds a dynamic frame's roots and its frame pointer. */
uint32_t sm_least_frame_size(const sm_shape *shape);

/* The size of a plain frame, or the least of a dynamic one; otherwise 0. */
static inline uint32_t sm_step_words(const sm_step *step)
{
    if (SM_UNLIKELY(step->kind & SM_STEP_DYNAMIC))
        return sm_least_frame_size(step->shape) / SM_WORD;
    return step->kind ? step->shape->frame_size / SM_WORD : 0;
}

#endif
