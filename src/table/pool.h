/* Byte strings laid end to end, each distinct one once. A zeroed pool is empty. */
#ifndef SM_TABLE_POOL_H
#define SM_TABLE_POOL_H

#include "base/vector.h"

typedef struct sm_pool {
    SM_VECTOR(uint8_t) bytes;
    uint64_t *index; /* A hash and an offset plus one in each; at most half full. */
    size_t index_size, count;
} sm_pool;

/* After this, so many more strings of `size` bytes in all move nothing and cannot fail. */
bool sm_pool_reserve(sm_pool *pool, size_t count, size_t size);
bool sm_pool_has_room(const sm_pool *pool, size_t count, size_t size);

/* The string's offset, or SIZE_MAX when out of memory. `alignment` is a power of two up to 8. */
size_t sm_pool_add(sm_pool *pool, const void *string, size_t size, size_t alignment);

size_t sm_pool_bytes(const sm_pool *pool);
void sm_pool_fini(sm_pool *pool);

#endif
