#ifndef SM_OS_MEMORY_H
#define SM_OS_MEMORY_H

#include "base/common.h"

/* Aligned to a cache line, and on huge pages if it is large. free() releases it. */
void *sm_allocate_for_scans(size_t size);

/* Zeroed address space, which takes memory only where it is written. Small ones share a mapping. */
typedef struct sm_reservation {
    uint64_t *words;
    struct sm_shared_mapping *mapping;
} sm_reservation;

/* False when out of memory. No words need no mapping, and a zeroed reservation may be released. */
bool sm_reserve(sm_reservation *reservation, size_t words);
void sm_release(sm_reservation *reservation);

/* Whether each page of [start, end) is mapped. */
bool sm_is_mapped(uint64_t start, uint64_t end);

#endif
