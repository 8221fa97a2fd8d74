#include "registry/range_map.h"

#include "base/hash.h"

#include <stdlib.h>

sm_range *sm_range_create(uint64_t start, uint64_t end, sm_module *module, const void *fde)
{
    /* Each level holds about a quarter of the ranges below it. */
    uint64_t coins = sm_hash_word(sm_hash_word(0, start), 0) | SM_BIT(2 * (SM_RANGE_LEVELS - 1));
    unsigned levels = 1 + sm_pop_bit(&coins) / 2;
    sm_range *range = malloc(sm_range_bytes(levels));
    if (range)
        *range = (sm_range){NULL, start, end, fde, module, NULL, levels};
    return range;
}

/* Returns the first range that ends after `address`, and notes the links to it at each level. */
static sm_range *descend(sm_range_map *map, uint64_t address, sm_range_link *path[SM_RANGE_LEVELS])
{
    sm_range_link *links = map->first;
    sm_range *next = NULL;
    for (unsigned level = SM_RANGE_LEVELS; level-- > 0;) {
        while ((next = atomic_load_explicit(&links[level], memory_order_acquire)) &&
               next->end <= address)
            links = next->next;
        path[level] = &links[level];
    }
    return next;
}

sm_range *sm_range_map_overlap(sm_range_map *map, uint64_t start, uint64_t end)
{
    sm_range_link *path[SM_RANGE_LEVELS];
    sm_range *range = descend(map, start, path);
    return range && range->start < end ? range : NULL;
}

/* Puts `range` before the range that `path` leads to, or else in place of `old`. */
static void splice(sm_range_link *path[SM_RANGE_LEVELS], sm_range *range, sm_range *old)
{
    for (unsigned level = 0; level < range->levels; level++) {
        sm_range_link *next = old ? &old->next[level] : path[level];
        atomic_init(&range->next[level], atomic_load_explicit(next, memory_order_relaxed));
    }
    for (unsigned level = 0; level < range->levels; level++)
        atomic_store_explicit(path[level], range, memory_order_release);
}

void sm_range_map_link(sm_range_map *map, sm_range *range)
{
    sm_range_link *path[SM_RANGE_LEVELS];
    sm_range *next = descend(map, range->start, path);
    if (next && next->start == range->start) {
        range->understudy = next->understudy;
        next->understudy = range;
    } else {
        splice(path, range, NULL);
    }
}

/* The range keeps its own links, for a reader that is standing on it. */
bool sm_range_map_unlink(sm_range_map *map, sm_range *range)
{
    sm_range_link *path[SM_RANGE_LEVELS];
    sm_range *linked = descend(map, range->start, path);
    if (linked != range) {
        while (linked->understudy != range)
            linked = linked->understudy;
        linked->understudy = range->understudy;
        return true;
    }
    /* Ranges with one start have the same number of levels. */
    if (range->understudy) {
        splice(path, range->understudy, range);
        return true;
    }
    for (unsigned level = range->levels; level-- > 0;) {
        sm_range *next = atomic_load_explicit(&range->next[level], memory_order_relaxed);
        atomic_store_explicit(path[level], next, memory_order_release);
    }
    return false;
}
