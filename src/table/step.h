/* A step is a shape boiled down to half a cache line, for the scan kernels. */
#ifndef SM_TABLE_STEP_H
#define SM_TABLE_STEP_H

#include "table/shape.h"

#define SM_MOST_STEP_WORDS 1023

/* A plain frame has a fixed size, and all its roots are bases in words of the stack. */
enum {
    SM_STEP_PLAIN = 1,
    SM_STEP_FRAME_POINTER = 2, /* The size holds only if the frame pointer bears it out. */
};

typedef struct sm_step {
    int16_t offsets[SM_INLINE_ROOTS]; /* From sp. The shape has any more. */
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

/* The size of a plain frame; otherwise 0. */
static inline uint32_t sm_step_words(const sm_step *step)
{
    return step->kind ? step->shape->frame_size / SM_WORD : 0;
}

#endif
