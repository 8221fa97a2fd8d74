#ifndef SM_OS_MEMORY_H
#define SM_OS_MEMORY_H

#include "base/common.h"
#include "base/scan_memory.h"

/* Address space that takes memory only where it is written. NULL if there is none. */
void *sm_map_zeroes(size_t size);
void sm_unmap_zeroes(void *memory, size_t size);

/* Some such zeroes. Small ones share a mapping. */
typedef struct sm_reservation {
    uint64_t *words;
    struct sm_shared_mapping *mapping;
} sm_reservation;

/* False when out of memory. No words need no mapping, and a zeroed reservation may be released. */
bool sm_reserve(sm_reservation *reservation, size_t words);
void sm_release(sm_reservation *reservation);

/* Whether each page of [start, end) is mapped. */
bool sm_is_mapped(uint64_t start, uint64_t end);

/* Whether this byte can be read without a fault. It makes a system call. */
bool sm_is_readable(uint64_t address);

#endif
