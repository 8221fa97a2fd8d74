#ifndef SM_BASE_OPTIONS_H
#define SM_BASE_OPTIONS_H

#include "base/error.h"

/* The size of a struct as it stood when `member` was its last. */
#define SM_SIZE_THROUGH(type, member) \
    (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

/* Fails if the size with which a caller's struct starts cannot be that of any release's. */
sm_status sm_check_size(const void *given, size_t oldest_size, sm_error *err);

/*
 * Copies a caller's struct, which starts with its own size, into ours. Members that the caller's
 * release lacks become zero, as do all when `given` is NULL. Members that ours lacks must be zero.
 */
sm_status sm_options_copy(void *ours, size_t our_size, const void *given, size_t oldest_size,
                          sm_error *err);

/*
 * Fills a caller's struct, which starts with its own size, from ours. It never writes more than
 * ours holds, and nothing if that size is implausible, as one that was never set may be.
 */
void sm_results_copy(void *given, const void *ours, size_t our_size);

#endif
