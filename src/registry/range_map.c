#include "registry/range_map.h"

#include "base/hash.h"

#define LOAD(link) atomic_load_explicit(link, memory_order_acquire)
#define PUBLISH(link, node) atomic_store_explicit(link, node, memory_order_release)

/* Each level holds about a quarter of the nodes below it. Nodes with one start have as many. */
static unsigned levels_for(uint64_t start)
{
    uint64_t coins = sm_hash_word(sm_hash_word(0, start), 0) | SM_BIT(2 * (SM_RANGE_LEVELS - 1));
    return 1 + sm_pop_bit(&coins) / 2;
}

size_t sm_range_links_size(uint64_t start)
{
    return levels_for(start) * sizeof(sm_range_link);
}

static sm_range_link *links_of(sm_range_node *node)
{
    return (sm_range_link *)(node + 1);
}

/* Returns the first node that ends after `address`. `path`, if given, gets the links to it. */
SM_INLINE sm_range_node *descend(sm_range_map *map, uint64_t address, sm_range_link **path)
{
    sm_range_link *links = map->first;
    sm_range_node *next = NULL;
    for (unsigned level = atomic_load_explicit(&map->levels, memory_order_relaxed); level-- > 0;) {
        while ((next = LOAD(&links[level])) && next->end <= address)
            links = links_of(next);
        if (path)
            path[level] = &links[level];
    }
    return next;
}

sm_range_node *sm_range_map_overlap(sm_range_map *map, uint64_t start, uint64_t end)
{
    sm_range_node *node = descend(map, start, NULL);
    return node && node->start < end ? node : NULL;
}

/* Puts `node` before the one that `path` leads to, or else in place of `old`. */
static void link_in(sm_range_link **path, sm_range_node *node, sm_range_node *old)
{
    unsigned levels = levels_for(node->start);
    for (unsigned level = 0; level < levels; level++)
        atomic_init(&links_of(node)[level], LOAD(old ? &links_of(old)[level] : path[level]));
    for (unsigned level = 0; level < levels; level++)
        PUBLISH(path[level], node);
}

void sm_range_map_link(sm_range_map *map, sm_range_node *node)
{
    if (levels_for(node->start) > map->levels)
        map->levels = levels_for(node->start);
    sm_range_link *path[SM_RANGE_LEVELS] = {0};
    sm_range_node *next = descend(map, node->start, path);
    if (next && next->start == node->start) {
        node->understudy = next->understudy;
        next->understudy = node;
    } else {
        node->understudy = NULL;
        link_in(path, node, NULL);
    }
}

/* The node keeps its own links, for a reader that is standing on it. */
bool sm_range_map_unlink(sm_range_map *map, sm_range_node *node)
{
    sm_range_link *path[SM_RANGE_LEVELS] = {0};
    sm_range_node *linked = descend(map, node->start, path);
    if (linked != node) {
        while (linked->understudy != node)
            linked = linked->understudy;
        linked->understudy = node->understudy;
        return true;
    }
    if (node->understudy) {
        link_in(path, node->understudy, node);
        return true;
    }
    for (unsigned level = levels_for(node->start); level-- > 0;)
        PUBLISH(path[level], LOAD(&links_of(node)[level]));
    return false;
}
