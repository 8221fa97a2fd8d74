/* A step is a shape boiled down to half a cache line, for the scan kernels. */
#ifndef SM_TABLE_STEP_H
#define SM_TABLE_STEP_H

#include "table/shape.h"

#define SM_INLINE_ROOTS 8

/* A plain frame has a fixed size, and all its roots in words of the stack. */
enum {
    SM_STEP_PLAIN = 1,
    SM_STEP_FRAME_POINTER = 2, /* The size holds only if the frame pointer bears it out. */
    SM_STEP_OUTLINED = 4,      /* Its roots do not fit in the step, or some are derived. */
};

typedef struct sm_step {
    const sm_shape *shape;
    uint32_t frame_size;
    int32_t root_origin;            /* From sp. */
    uint8_t roots[SM_INLINE_ROOTS]; /* In words from the origin. */
    uint16_t zone;
    /* Columns saved or lost. The kernel follows a frame pointer at once, so that is left out. */
    uint16_t changed_columns;
    uint8_t kind;
    uint8_t root_count;
    int8_t fp_word; /* From the CFA: where the frame pointer points, and its caller's is saved. */
    int8_t ra_word;
} sm_step;

void sm_step_from_shape(sm_step *step, const sm_arch *arch, const sm_shape *shape);

#endif
