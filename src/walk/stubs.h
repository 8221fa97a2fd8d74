/* What walk/stubs.S calls. All but sm_scan_parked_with() are given the registers just saved. */
#ifndef SM_WALK_STUBS_H
#define SM_WALK_STUBS_H

#include "arch/native.h"

sm_status sm_scan_captured(sm_index *index, sm_context *context, sm_visit_fn *visit, void *data,
                           sm_error *err);
sm_status sm_scan_captured_with(sm_index *index, sm_context *context,
                                const sm_scan_options *options, sm_visit_fn *visit, void *data,
                                sm_error *err);
sm_status sm_scan_parked_with(sm_index *index, sm_context *context, const sm_scan_options *options,
                              sm_visit_fn *visit, void *data, sm_error *err);

typedef void sm_park_fn(sm_parked_fn *fn, void *data, sm_context *context);
sm_park_fn sm_park_captured;

/* Where that returns to. */
extern const char *const sm_park_return SM_HIDDEN;

/* From now on each park goes through `watcher`. So a program without a world links none. */
void sm_watch_parks(sm_park_fn *watcher);

#endif
