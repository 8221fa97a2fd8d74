/*
 * Address ranges that do not overlap: a skip list with one writer, and any number of readers
 * without a lock. Linking and unlinking allocate nothing. A node must outlive the readers that
 * could meet it.
 */
#ifndef SM_REGISTRY_RANGE_MAP_H
#define SM_REGISTRY_RANGE_MAP_H

#include "base/common.h"

#include <stdatomic.h>

#define SM_RANGE_LEVELS 12

typedef _Atomic(struct sm_range_node *) sm_range_link;

/* It is the last member of whatever it stands for, and sm_range_links_size() bytes follow it. */
typedef struct sm_range_node {
    uint64_t start, end;
    struct sm_range_node *understudy; /* Another with the same range, to take this one's place. */
} sm_range_node;

/* A zeroed map is empty. */
typedef struct sm_range_map {
    _Atomic unsigned levels; /* The most that any node has had. */
    sm_range_link first[SM_RANGE_LEVELS];
} sm_range_map;

size_t sm_range_links_size(uint64_t start);

/* The lowest node that overlaps [start, end), or NULL. */
sm_range_node *sm_range_map_overlap(sm_range_map *map, uint64_t start, uint64_t end);

/* If its range is in the map already, the node becomes an understudy. */
void sm_range_map_link(sm_range_map *map, sm_range_node *node);

/* Returns whether another node still has the range. */
bool sm_range_map_unlink(sm_range_map *map, sm_range_node *node);

#endif
