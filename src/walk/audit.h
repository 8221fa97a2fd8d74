#ifndef SM_WALK_AUDIT_H
#define SM_WALK_AUDIT_H

#include "walk/scanner.h"

/*
 * Verify mode's check of marks, after a scan of the stack whose context is at `place`. It fails if
 * a root has changed in the frame at `skipped_sp` or an older one, and notes what the others hold.
 * `skipped_sp` is 0 if the scan skipped nothing.
 */
sm_status sm_audit(const sm_scanner *scan, sm_context *place, uint64_t skipped_sp, sm_error *err);

/* Likewise for a stack that was skipped whole. */
sm_status sm_audit_skipped(sm_index *index, sm_context *place, sm_error *err);

#endif
