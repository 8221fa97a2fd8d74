/* A *batch* is base slots that wait for the visitor, and derived pointers that must follow them. */
#ifndef SM_WALK_BATCH_H
#define SM_WALK_BATCH_H

#include "walk/scanner.h"

#define SM_BATCH_SLOTS 160
#define SM_BATCH_DERIVED 16

/* The kernel tests for a full batch once a frame, and writes addresses in groups of up to 8. */
#define SM_BATCH_SLACK (SM_MOST_PACKED_SLOTS + 8)

typedef struct sm_batch {
    sm_scanner *scanner;
    size_t slot_count, derived_count;
    size_t derived_room; /* Less than the array's if the caller's buffer is nearly full. */
    sm_derived derived[SM_BATCH_DERIVED];
    void **slots[SM_BATCH_SLOTS + SM_BATCH_SLACK];
} sm_batch;

SM_INLINE void sm_batch_init(sm_batch *batch, sm_scanner *scanner)
{
    const sm_derived_buffer *deferred = scanner->visit ? scanner->deferred : NULL;
    batch->scanner = scanner;
    batch->slot_count = batch->derived_count = 0;
    batch->derived_room = SM_BATCH_DERIVED;
    if (deferred)
        batch->derived_room = sm_min(
            SM_BATCH_DERIVED, deferred->capacity - sm_min(deferred->count, deferred->capacity));
}

/* Visits the slots, and then updates or defers the derived pointers. */
void sm_batch_flush(sm_batch *batch);

/* For when every older frame has been visited, by this scan or before a mark was left. */
SM_INLINE void sm_end_stack(sm_scanner *scanner, sm_batch *batch)
{
    if (scanner->marker && scanner->marker->count)
        sm_marker_drop_close_plans(scanner->marker, &scanner->walker.regs);
    if (scanner->marker && sm_marker_has_plans(scanner->marker)) {
        if (batch)
            sm_batch_flush(batch);
        sm_marker_write(scanner->marker, &scanner->walker.regs);
    }
    sm_scanner_next_stack(scanner);
}

/* For slots that no derived pointer or mark depends on. */
void sm_visit_run(sm_listed_run run, sm_visit_fn *visit, void *data);

sm_status sm_refuse_full_buffer(const sm_scanner *scanner, sm_error *err);

/* Takes all of the walker's current frame's roots, or on failure none. */
sm_status sm_batch_take_frame(sm_batch *batch, const sm_walk_frame *frame, sm_error *err);

#endif
