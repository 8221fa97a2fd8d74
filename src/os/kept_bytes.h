/*
 * Keeps read-only bytes of a shared object within reach after it is closed. A scan may use the
 * object's prebuilt index until the next sync, whatever dlclose() has done meanwhile.
 */
#ifndef SM_OS_KEPT_BYTES_H
#define SM_OS_KEPT_BYTES_H

#include "base/memory.h"

/* A zeroed one may be released. */
typedef struct sm_kept_bytes {
    const uint8_t *data; /* At the same place in its page as the original. */
    size_t copied;       /* Memory that it does not share with the file. */
    void *mapping;
    size_t mapping_size;
} sm_kept_bytes;

/* No other thread may read the bytes, or close their object, meanwhile. False without memory. */
bool sm_keep_bytes(sm_kept_bytes *kept, sm_bytes bytes);
void sm_release_kept(sm_kept_bytes *kept);

#endif
