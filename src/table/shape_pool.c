#include "table/shape_pool.h"

#include "base/hash.h"

static sm_shape_id *chain_for(const sm_shape_pool *pool, uint32_t hash)
{
    return &pool->chains[hash & (pool->chain_count - 1)];
}

static void link_shape(sm_shape_pool *pool, sm_shape_id id)
{
    sm_shape_id *chain = chain_for(pool, pool->slots.items[id].hash);
    pool->slots.items[id].next = *chain;
    *chain = id;
}

static bool grow_chains(sm_shape_pool *pool)
{
    size_t count = pool->chain_count ? pool->chain_count * 2 : 64;
    sm_shape_id *chains = calloc(count, sizeof *chains);
    if (!chains)
        return false;
    free(pool->chains);
    pool->chains = chains;
    pool->chain_count = count;
    for (sm_shape_id id = 1; id < pool->slots.count; id++) {
        if (pool->slots.items[id].shape)
            link_shape(pool, id);
    }
    return true;
}

static sm_shape_id find(const sm_shape_pool *pool, const sm_shape *shape, size_t size,
                        uint32_t hash)
{
    sm_shape_id id = pool->chains ? *chain_for(pool, hash) : 0;
    for (; id; id = pool->slots.items[id].next) {
        const sm_pooled_shape *slot = &pool->slots.items[id];
        if (slot->hash == hash && sm_shape_size(slot->shape) == size &&
            memcmp(slot->shape, shape, size) == 0)
            break;
    }
    return id;
}

static sm_shape_id take_number(sm_shape_pool *pool)
{
    sm_shape_id id = pool->first_free;
    if (id) {
        pool->first_free = pool->slots.items[id].next;
        return id;
    }
    if (pool->slots.count == 0)
        pool->slots.items[pool->slots.count++] = (sm_pooled_shape){0};
    return (sm_shape_id)pool->slots.count++;
}

static sm_status insert(sm_shape_pool *pool, const sm_shape *shape, size_t size, uint32_t hash,
                        sm_shape_id *id, sm_error *err)
{
    if (pool->count + 1 >= SM_MAX_SHAPES)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "more than %u distinct frame layouts", SM_MAX_SHAPES);
    if ((pool->count == pool->chain_count && !grow_chains(pool)) || !SM_RESERVE(&pool->slots, 2))
        return SM_OUT_OF_MEMORY(err);
    sm_shape *copy = malloc(sm_max(size, sizeof *copy));
    if (!copy)
        return SM_OUT_OF_MEMORY(err);
    memcpy(copy, shape, size);

    *id = take_number(pool);
    pool->slots.items[*id] = (sm_pooled_shape){.shape = copy, .hash = hash};
    link_shape(pool, *id);
    pool->count++;
    pool->shape_bytes += size;
    return SM_OK;
}

sm_status sm_shape_pool_hold(sm_shape_pool *pool, sm_shape_holder *holder, const sm_shape *shape,
                             sm_shape_id *id, sm_error *err)
{
    if (!SM_RESERVE(&holder->held, 1))
        return SM_OUT_OF_MEMORY(err);
    size_t size = sm_shape_size(shape);
    uint32_t hash = (uint32_t)sm_hash_bytes(0, shape, size);
    *id = find(pool, shape, size, hash);
    if (!*id)
        SM_TRY(insert(pool, shape, size, hash, id, err));

    sm_pooled_shape *slot = &pool->slots.items[*id];
    if (slot->last_holder != holder->serial) {
        slot->last_holder = holder->serial;
        slot->holders++;
        holder->held.items[holder->held.count++] = *id;
    }
    return SM_OK;
}

static void erase(sm_shape_pool *pool, sm_shape_id id)
{
    sm_pooled_shape *slot = &pool->slots.items[id];
    sm_shape_id *link = chain_for(pool, slot->hash);
    while (*link != id)
        link = &pool->slots.items[*link].next;
    *link = slot->next;

    pool->count--;
    pool->shape_bytes -= sm_shape_size(slot->shape);
    free(slot->shape);
    *slot = (sm_pooled_shape){.next = pool->first_free};
    pool->first_free = id;
}

void sm_shape_pool_release(sm_shape_pool *pool, sm_shape_holder *holder)
{
    for (size_t i = 0; i < holder->held.count; i++) {
        if (--pool->slots.items[holder->held.items[i]].holders == 0)
            erase(pool, holder->held.items[i]);
    }
    free(holder->held.items);
    *holder = (sm_shape_holder){0};
}

size_t sm_shape_pool_bytes(const sm_shape_pool *pool)
{
    return pool->shape_bytes + pool->slots.capacity * sizeof(sm_pooled_shape) +
           pool->chain_count * sizeof(sm_shape_id);
}

void sm_shape_pool_fini(sm_shape_pool *pool)
{
    free(pool->slots.items);
    free(pool->chains);
}
