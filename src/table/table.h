/*
 * The return-address hash table: one for all modules, so that their number costs a scan nothing.
 *
 * An entry is one atomic word: the low 32 bits of the address, the number of its step, and a plain
 * frame's size in words. The step's zone supplies the rest of the address. An entry goes in the
 * slot that it hashes to, or else anywhere in that bucket, which is a cache line. One that does not
 * fit goes to the next bucket, and each bucket that it passed counts it, so that removal needs no
 * tombstone.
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
#define SM_ENTRY_WORD_BITS 10
#define SM_ADDRESS_LIMIT SM_BIT(48)

typedef struct sm_bucket {
    _Alignas(SM_CACHE_LINE) _Atomic uint64_t entries[SM_BUCKET_ENTRIES];
} sm_bucket;

typedef struct sm_span {
    _Atomic uint64_t start, end;
} sm_span;

/* One multiplication, since it is on a scan's chain. A table that suffers by it gets another. */
typedef struct sm_table_hash {
    uint32_t multiplier;
    uint32_t slot_count;
    uint32_t shift; /* Not 0 for a small table, whose size is a power of two. */
} sm_table_hash;

typedef struct sm_table {
    sm_bucket *buckets; /* An empty one follows the last, so a guess may try any bucket's next. */
    sm_step *steps;     /* By shape number. Step 0 is not plain and has no shape. */
    _Atomic uint8_t *passed; /* By bucket. A count that reaches its largest value stays there. */
    sm_table_hash hash;
    uint32_t bucket_count;
    uint32_t step_count;
    /* Where addresses lie, for look-ahead: typically the executable, and all that is mapped. */
    sm_span spans[2];

    /* The writer's. */
    _Alignas(SM_CACHE_LINE) size_t count;
    size_t passes;       /* The sum of what `passed` would be without its limit. */
    size_t count_to_try; /* Another multiplier is tried only once the table holds so many. */
    size_t bytes;
    uint64_t retired_in;
    struct sm_table *next_retired;
} sm_table;

SM_INLINE uint64_t sm_table_slot(sm_table_hash hash, uint32_t key)
{
    return (uint64_t)(key * hash.multiplier) * hash.slot_count >> 32;
}

/* The same, sooner. */
SM_INLINE uint64_t sm_table_small_slot(sm_table_hash hash, uint32_t key)
{
    return key * hash.multiplier >> hash.shift;
}

SM_INLINE uint64_t sm_make_entry(uint64_t address, sm_shape_id id, uint64_t words)
{
    return words << (64 - SM_ENTRY_WORD_BITS) | (uint64_t)id << 32 | (uint32_t)address;
}

SM_INLINE uint32_t sm_entry_key(uint64_t entry)
{
    return (uint32_t)entry;
}

SM_INLINE uint64_t sm_entry_words(uint64_t entry)
{
    return entry >> (64 - SM_ENTRY_WORD_BITS);
}

SM_INLINE const sm_step *sm_entry_step(const sm_step *steps, uint64_t entry)
{
    size_t offset = entry / (SM_BIT(32) / sizeof *steps) & (SM_MAX_SHAPES - 1) * sizeof *steps;
    return (const sm_step *)((const char *)steps + offset);
}

/* The entry of exactly this address, or 0. */
uint64_t sm_table_search(const sm_table *table, uint64_t address);

static inline const sm_step *sm_table_find(const sm_table *table, uint64_t address)
{
    uint64_t entry = sm_table_search(table, address);
    return entry ? sm_entry_step(table->steps, entry) : NULL;
}

/* Whether `table` should hold so many entries and steps, being neither too small nor too large, nor
 * clustered. */
bool sm_table_suits(const sm_table *table, size_t entries, size_t steps);

/* A copy of `old`, which may be NULL, that suits these numbers. NULL when out of memory. */
sm_table *sm_table_resize(const sm_table *old, size_t entries, size_t steps);

void sm_table_destroy(sm_table *table);

/* The table must have room, must not hold the address, and must have the shape's step. */
void sm_table_insert(sm_table *table, uint64_t address, sm_shape_id id);
void sm_table_erase(sm_table *table, uint64_t address);

static inline void sm_table_prefetch(const sm_table *table, uint64_t address)
{
    __builtin_prefetch(
        &table->buckets[sm_table_slot(table->hash, (uint32_t)address) / SM_BUCKET_ENTRIES]);
}

#endif
