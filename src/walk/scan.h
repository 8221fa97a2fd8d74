#ifndef SM_WALK_SCAN_H
#define SM_WALK_SCAN_H

#include "walk/scanner.h"

#define SM_MOST_STACKS_FOR_WORLD 64

/*
 * sm_scan_contexts() with options that have been read. Bit i of `*with_objects` says that the stack
 * with i others after it has a stack object.
 */
sm_status sm_scan_for_world(sm_index *index, sm_context *const *contexts, size_t count,
                            const sm_scan_options *options, sm_visit_fn *visit, void *data,
                            uint64_t *with_objects, sm_error *err);

#endif
