/*
 * A *table* maps the return addresses of up to 2 GB of code to their entries. It is one block with
 * no pointer in it, so it means the same at any address:
 *
 *     header | rules | buckets | array starts | stored layouts | managed functions | sites
 *
 * A bucket is a cache line of entries. An entry goes in the slot that its key hashes to, or else
 * anywhere in that bucket, or else in the next. So a search ends at a bucket with an empty slot.
 *
 * A prebuilt index holds this block as it is, so all of it, and entry.h, is a stored format.
 */
#ifndef SM_TABLE_TABLE_H
#define SM_TABLE_TABLE_H

#include "base/address.h"
#include "table/entry.h"
#include "table/key_set.h"
#include "table/sites.h"

#include <stdatomic.h>

#define SM_BUCKET_SLOTS 8
#define SM_SLOTS_AN_ARRAY_START 32
#define SM_TABLE_SPAN SM_BIT(31)
#define SM_ADDRESS_LIMIT SM_BIT(48)

/* Left by a removal from a full bucket, which searches must still pass. It matches no key. */
#define SM_TOMBSTONE SM_BIT(63)

typedef struct sm_table {
    _Alignas(SM_CACHE_LINE) uint32_t safepoint_count;
    uint32_t layout_count; /* Distinct ones, in entries or stored. */
    uint32_t first_key, last_key;
    uint32_t bucket_count, multiplier;
    uint32_t rule_count, rules_size;
    uint32_t layouts_size;
    uint32_t function_count, functions_size;
    uint32_t site_count, sites_size;
    uint32_t root_array_words, site_array_words; /* For the arrays that lookups hand out. */
    uint32_t unused;
} sm_table;

_Static_assert(sizeof(sm_table) == SM_CACHE_LINE, "a table's header is part of a stored format");

/* A table placed at an address. Only the table that added code shares is ever changed. */
typedef struct sm_table_view {
    uint64_t base;
    _Atomic sm_entry *slots;
    uint32_t bucket_count, multiplier;
    const sm_call_rule *rules;
    const uint8_t *layouts;
} sm_table_view;

/* The base of the table for `address`, among those that divide the code above `origin`. */
static inline uint64_t sm_table_base_for(sm_return_address address, uint64_t origin)
{
    return origin + ((address.value - origin) & ~(SM_TABLE_SPAN - 1)) - 1;
}

/* Offsets from the start of the block. */
typedef struct sm_table_sections {
    size_t rules, buckets, array_starts, layouts, functions, sites, end;
} sm_table_sections;

sm_table_sections sm_table_sections_of(const sm_table *table);

/* The view has no rules, as those in the block are packed. */
sm_table_view sm_table_view_at(const sm_table *table, uint64_t base);

/* sm_free_for_scans() releases `*rules`, even after a failure. */
sm_status sm_table_unpack_rules(const sm_table *table, sm_call_rule **rules, sm_error *err);

/* For each function that has a safepoint here, the key of the address one past its start. */
sm_key_set sm_table_functions(const sm_table *table);

sm_site_list sm_table_sites(const sm_table *table);

/*
 * For each run of SM_SLOTS_AN_ARRAY_START slots: the sum of sm_layout_array_words() over all
 * earlier slots. It places the arrays that a lookup hands out.
 */
const uint32_t *sm_table_array_starts(const sm_table *table);

SM_INLINE size_t sm_table_slot_count(const sm_table_view *view)
{
    return (size_t)view->bucket_count * SM_BUCKET_SLOTS;
}

/* One multiplication, since it is on a scan's critical path. A table that it heaps gets another. */
SM_INLINE size_t sm_table_slot_for(const sm_table_view *view, uint32_t key)
{
    return (size_t)((uint64_t)(key * view->multiplier) * sm_table_slot_count(view) >> 32);
}

/* Acquire, so that the layout and rule of an entry that was just added are there too. */
SM_INLINE sm_entry sm_load_entry(const _Atomic sm_entry *slot)
{
    return atomic_load_explicit(slot, memory_order_acquire);
}

/* The entry with this key, or 0. It has no branch on which of a bucket's slots holds it. */
SM_INLINE sm_entry sm_table_find_key(const sm_table_view *view, uint64_t key)
{
    if (key - 1 >= SM_TABLE_SPAN)
        return 0;
    size_t first = sm_table_slot_for(view, (uint32_t)key) & ~(size_t)(SM_BUCKET_SLOTS - 1);
    for (;;) {
        sm_entry found = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < SM_BUCKET_SLOTS; i++) {
            sm_entry entry = sm_load_entry(&view->slots[first + i]);
            found = sm_entry_key(entry) == (uint32_t)key ? entry : found;
            __asm__("" : "+r"(found));
        }
        if (SM_LIKELY(found))
            return found;
        for (size_t i = 0; i < SM_BUCKET_SLOTS; i++) {
            if (!sm_load_entry(&view->slots[first + i]))
                return 0;
        }
        first += SM_BUCKET_SLOTS;
        first = first == sm_table_slot_count(view) ? 0 : first;
    }
}

sm_entry sm_table_find(const sm_table_view *view, sm_return_address address);

/* The slot of an entry that is in the table. */
size_t sm_table_slot_of(const sm_table_view *view, uint32_t key);

/* What an insertion did. */
typedef struct sm_insertion {
    size_t buckets_passed;
    bool took_tombstone;
} sm_insertion;

/* The table must have room, and must not hold the key. Readers may go on meanwhile. */
sm_insertion sm_table_insert(const sm_table_view *view, sm_entry entry);

/* Returns whether it left a tombstone. */
bool sm_table_erase(const sm_table_view *view, uint32_t key);

/*
 * Checks all that the rest of the library assumes of a table whose block has `size` bytes, in time
 * linear in those. The values of its sites must not be lent.
 */
sm_status sm_table_check(const sm_table *table, size_t size, const sm_arch *arch, sm_error *err);

#endif
