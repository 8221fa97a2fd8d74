#ifndef SM_WALK_SCAN_H
#define SM_WALK_SCAN_H

#include "walk/scanner.h"

#define SM_MOST_STACKS_FOR_WORLD 64

/* sm_scan_contexts() with options that have been read. */
sm_status sm_scan_for_world(sm_index *index, sm_context *const *contexts, size_t count,
                            const sm_scan_options *options, sm_visit_fn *visit, void *data,
                            bool makes_idle, sm_error *err);

#endif
