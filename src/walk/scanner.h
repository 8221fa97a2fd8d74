/* The state of one scan. It lives on the scanning thread's stack. */
#ifndef SM_WALK_SCANNER_H
#define SM_WALK_SCANNER_H

#include "walk/walker.h"

#define SM_BATCH_SLOTS 512
#define SM_BATCH_DERIVED 64

typedef struct sm_scanner {
    sm_walker walker;
    sm_visit_fn *visit;
    void *data;
    sm_derived_buffer *deferred;
    uint64_t stop_at; /* UINT64_MAX for none. */
    bool has_bounds;
    bool has_ended; /* A kernel has found the end of the stack. */
    bool expects_depth;
    size_t stretches;

    /* Slots not yet visited, and derived pointers to update after them. */
    size_t slot_count;
    size_t derived_count;
    void **slots[SM_BATCH_SLOTS + SM_MOST_STEP_ROOTS +
                 2 * SM_INLINE_ROOTS]; /* A kernel always writes a whole step's. */
    sm_derived derived[SM_BATCH_DERIVED];
    uint64_t claimed_value[SM_MAX_PRESERVED]; /* Of each claimed register, before any visit. */
} sm_scanner;

/* Visits the waiting slots, then updates the waiting derived pointers. */
void sm_flush_roots(sm_scanner *scanner);

/* Takes all of a frame's roots, or on failure none. */
sm_status sm_take_roots(sm_scanner *scanner, const sm_shape *shape, uint64_t sp, sm_error *err);

/* Called by sm_scan in capture.S. */
sm_status sm_scan_captured(sm_index *index, sm_context *context, sm_visit_fn *visit, void *data,
                           sm_error *err);

#endif
