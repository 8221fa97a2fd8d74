#include "table/pool.h"

#include "base/hash.h"

static uint64_t *next_place(const sm_pool *pool, uint64_t *place)
{
    return place + 1 == pool->index + pool->index_size ? pool->index : place + 1;
}

static bool grow_index(sm_pool *pool, size_t count)
{
    sm_pool grown = {.index_size = sm_max(2 * pool->index_size, 16)};
    while (grown.index_size < 2 * count)
        grown.index_size *= 2;
    if (!(grown.index = calloc(grown.index_size, sizeof *grown.index)))
        return false;
    for (size_t i = 0; i < pool->index_size; i++) {
        uint64_t *place = &grown.index[pool->index[i] >> 32 & (grown.index_size - 1)];
        while (pool->index[i] && *place)
            place = next_place(&grown, place);
        *place |= pool->index[i];
    }
    free(pool->index);
    pool->index = grown.index;
    pool->index_size = grown.index_size;
    return true;
}

bool sm_pool_has_room(const sm_pool *pool, size_t count, size_t size)
{
    return 2 * (pool->count + count) <= pool->index_size &&
           size <= pool->bytes.capacity - pool->bytes.count;
}

bool sm_pool_reserve(sm_pool *pool, size_t count, size_t size)
{
    return (2 * (pool->count + count) <= pool->index_size ||
            grow_index(pool, pool->count + count)) &&
           SM_RESERVE(&pool->bytes, size);
}

size_t sm_pool_add(sm_pool *pool, const void *string, size_t size, size_t alignment)
{
    size_t padding = sm_align_up(pool->bytes.count, alignment) - pool->bytes.count;
    if (!sm_pool_has_room(pool, 1, padding + size) && !sm_pool_reserve(pool, 1, padding + size))
        return SIZE_MAX;
    uint64_t hash = (uint32_t)sm_hash_bytes(0, string, size);
    uint64_t *place = &pool->index[hash & (pool->index_size - 1)];
    for (; *place; place = next_place(pool, place)) {
        size_t offset = (uint32_t)*place - 1;
        if (*place >> 32 == hash && offset % alignment == 0 && size <= pool->bytes.count - offset &&
            memcmp(pool->bytes.items + offset, string, size) == 0)
            return offset;
    }
    size_t offset = pool->bytes.count + padding;
    memset(pool->bytes.items + pool->bytes.count, 0, padding);
    memcpy(pool->bytes.items + offset, string, size);
    pool->bytes.count = offset + size;
    pool->count++;
    *place = hash << 32 | (offset + 1);
    return offset;
}

size_t sm_pool_bytes(const sm_pool *pool)
{
    return pool->bytes.capacity + pool->index_size * sizeof *pool->index;
}

void sm_pool_fini(sm_pool *pool)
{
    free(pool->bytes.items);
    free(pool->index);
}
