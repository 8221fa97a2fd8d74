/*
 * Code ranges by address: a skip list with one writer and any number of readers without a lock.
 * Linking and unlinking allocate nothing. A range must outlive the readers that could meet it.
 */
#ifndef SM_REGISTRY_RANGE_MAP_H
#define SM_REGISTRY_RANGE_MAP_H

#include "base/common.h"

#include <stackmap/index.h>
#include <stdatomic.h>

#define SM_RANGE_LEVELS 12

typedef _Atomic(struct sm_range *) sm_range_link;

typedef struct sm_range {
    /* Debuggers read these four, as an sm_described_function. */
    struct sm_range *next_in_module;
    uint64_t start, end;
    const void *fde; /* Of the one function here, if it has one and the module was added. */

    sm_module *module;
    struct sm_range
        *understudy; /* The same function in another module, to take this one's place. */
    unsigned levels;
    sm_range_link next[];
} sm_range;

/* A zeroed map is empty. Its ranges do not overlap. */
typedef struct sm_range_map {
    sm_range_link first[SM_RANGE_LEVELS];
} sm_range_map;

/* NULL when out of memory. free() releases it. */
sm_range *sm_range_create(uint64_t start, uint64_t end, sm_module *module, const void *fde);

static inline size_t sm_range_bytes(unsigned levels)
{
    return sizeof(sm_range) + levels * sizeof(sm_range_link);
}

static inline bool sm_range_map_is_empty(sm_range_map *map)
{
    return !atomic_load_explicit(&map->first[0], memory_order_relaxed);
}

/* The lowest range that overlaps [start, end), or NULL. */
sm_range *sm_range_map_overlap(sm_range_map *map, uint64_t start, uint64_t end);

/* A range that is in the map already, from another module, gets this one as an understudy. */
void sm_range_map_link(sm_range_map *map, sm_range *range);

/* Returns whether another module still has the range. */
bool sm_range_map_unlink(sm_range_map *map, sm_range *range);

#endif
