/*
 * The return-address hash table: one for all modules, so that their number costs a scan nothing.
 *
 * A bucket is a cache line of eight entries. An entry is one atomic word: the low 32 bits of the
 * address, and above them the byte offset of its step. The step's zone supplies the rest of the
 * address. An entry that does not fit goes to the next bucket, and each bucket that it passed
 * counts it, so that removal needs no tombstone.
 *
 * One writer adds and removes entries while any number of threads read. A full table is not
 * changed but copied, and the old one stays until its readers have left.
 */
#ifndef SM_TABLE_TABLE_H
#define SM_TABLE_TABLE_H

#include "table/shape_pool.h"
#include "table/step.h"

#include <stdatomic.h>

#define SM_BUCKET_ENTRIES 8
#define SM_ADDRESS_LIMIT SM_BIT(48)

typedef struct sm_bucket {
    _Alignas(SM_CACHE_LINE) _Atomic uint64_t entries[SM_BUCKET_ENTRIES];
} sm_bucket;

typedef struct sm_span {
    _Atomic uint64_t start, end;
} sm_span;

typedef struct sm_table {
    sm_bucket *buckets;
    sm_step *steps;          /* By shape number. Step 0 is not plain and has no shape. */
    _Atomic uint8_t *passed; /* By bucket. A count that reaches its largest value stays there. */
    uint32_t bucket_count;
    uint32_t step_count;
    /* Where addresses lie, for look-ahead: typically the executable, and all that is mapped. */
    sm_span spans[2];

    /* The writer's. */
    _Alignas(SM_CACHE_LINE) size_t count;
    size_t bytes;
    uint64_t retired_in;
    struct sm_table *next_retired;
} sm_table;

/* Two rounds, since one leaves code at a regular stride in a few buckets. */
SM_INLINE uint32_t sm_table_home(uint32_t bucket_count, uint32_t key)
{
    uint32_t hash = key * 0x9e3779b1U;
    hash = (hash ^ hash >> 15) * 0x85ebca6bU;
    return (uint32_t)((uint64_t)hash * bucket_count >> 32);
}

SM_INLINE const sm_step *sm_step_at(const sm_step *steps, uint32_t offset)
{
    return (const sm_step *)((const char *)steps + offset);
}

/* The step of exactly this address, or NULL. */
const sm_step *sm_table_find(const sm_table *table, uint64_t address);

/* Whether `table` should hold so many entries and steps, being neither too small nor too large. */
bool sm_table_suits(const sm_table *table, size_t entries, size_t steps);

/* A copy of `old`, which may be NULL, that suits these numbers. NULL when out of memory. */
sm_table *sm_table_resize(const sm_table *old, size_t entries, size_t steps);

void sm_table_destroy(sm_table *table);

/* The table must have room, must not hold the address, and must have the shape's step. */
void sm_table_insert(sm_table *table, uint64_t address, sm_shape_id id);
void sm_table_erase(sm_table *table, uint64_t address);

static inline void sm_table_prefetch(const sm_table *table, uint64_t address)
{
    __builtin_prefetch(&table->buckets[sm_table_home(table->bucket_count, (uint32_t)address)]);
}

#endif
