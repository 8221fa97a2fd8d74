/*
 * Keeps one copy of each shape for all modules, and numbers them. Only writers use the pool;
 * scans reach a shape through its step, so it must outlive every scan that could.
 */
#ifndef SM_TABLE_SHAPE_POOL_H
#define SM_TABLE_SHAPE_POOL_H

#include "table/shape.h"

/* Numbers start at 1, and are reused. */
typedef uint32_t sm_shape_id;

#define SM_MAX_SHAPES (1U << 22)

typedef struct sm_pooled_shape {
    sm_shape *shape; /* NULL while the number is free. */
    uint64_t last_holder;
    uint32_t holders;
    uint32_t hash;
    sm_shape_id next; /* In its hash chain, or among the free numbers. */
    bool has_step;    /* The table has its step, which scans may be reading. */
} sm_pooled_shape;

/* A zeroed pool is empty. */
typedef struct sm_shape_pool {
    SM_VECTOR(sm_pooled_shape) slots; /* By number. */
    sm_shape_id *chains;
    size_t chain_count;
    sm_shape_id first_free;
    size_t count;
    size_t shape_bytes;
} sm_shape_pool;

/* The shapes that one module holds. `serial` is non-zero, and never used for another. */
typedef struct sm_shape_holder {
    uint64_t serial;
    SM_VECTOR(sm_shape_id) held;
} sm_shape_holder;

sm_status sm_shape_pool_hold(sm_shape_pool *pool, sm_shape_holder *holder, const sm_shape *shape,
                             sm_shape_id *id, sm_error *err);

/* Frees the shapes that nobody else holds, and the holder's own memory. */
void sm_shape_pool_release(sm_shape_pool *pool, sm_shape_holder *holder);

size_t sm_shape_pool_bytes(const sm_shape_pool *pool);

/* Every holder must have been released. */
void sm_shape_pool_fini(sm_shape_pool *pool);

#endif
