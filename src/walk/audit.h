/* Verify mode's second walk, which goes on where a scan has stopped. */
#ifndef SM_WALK_AUDIT_H
#define SM_WALK_AUDIT_H

#include "walk/cursor.h"

/*
 * After a scan of the stack whose context is at `place`. It fails if what the scan left out, for a
 * mark, for `stop_at` or for sm_enter(), has a root that needed a visit.
 */
sm_status sm_audit(const sm_scanner *scan, sm_context *place, sm_error *err);

/* Likewise for an idle stack, which was skipped whole. */
sm_status sm_audit_idle(sm_index *index, sm_context *place, sm_stays_young_fn *stays_young,
                        void *data, sm_error *err);

/* The runtime is about to visit the cursor's frame, or to write to it. */
sm_status sm_audit_expect_change(const sm_cursor_state *cursor, sm_error *err);

#endif
