/* A caller's struct starts with its own size, which shows a mismatch of headers and library. */
#ifndef SM_BASE_OPTIONS_H
#define SM_BASE_OPTIONS_H

#include "base/error.h"

sm_status sm_check_size(const void *given, size_t our_size, sm_error *err);

/* `ours` is all zeros if `given` is NULL. */
sm_status sm_options_copy(void *ours, size_t our_size, const void *given, sm_error *err);

#endif
