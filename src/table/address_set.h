/*
 * A module's return addresses in order, at little more than a byte each. They say which entries
 * to remove with the module, and which of its functions are managed.
 */
#ifndef SM_TABLE_ADDRESS_SET_H
#define SM_TABLE_ADDRESS_SET_H

#include "base/reader.h"
#include "table/shape_pool.h"

typedef struct sm_entry {
    uint64_t address;
    sm_shape_id shape;
} sm_entry;

/* Each is the LEB128 distance from the one before. Marks let a search skip most of them. */
typedef struct sm_address_set {
    struct sm_address_mark *marks;
    size_t mark_count;
    const uint8_t *distances;
    size_t size;
    size_t count;
} sm_address_set;

typedef struct sm_address_iterator {
    sm_reader in;
    uint64_t address;
} sm_address_iterator;

/* `entries` are sorted by address. False when out of memory. */
bool sm_address_set_init(sm_address_set *set, const sm_entry *entries, size_t count);
void sm_address_set_fini(sm_address_set *set);
size_t sm_address_set_bytes(const sm_address_set *set);

/* Whether any address lies in (low, high], as the return addresses of a function do. */
bool sm_address_set_meets(const sm_address_set *set, uint64_t low, uint64_t high);

static inline sm_address_iterator sm_address_set_iterate(const sm_address_set *set)
{
    return (sm_address_iterator){sm_reader_at(set->distances, set->size, 0, false), 0};
}

static inline bool sm_address_next(sm_address_iterator *iterator)
{
    if (!sm_reader_left(&iterator->in))
        return false;
    iterator->address += sm_read_uleb(&iterator->in);
    return true;
}

#endif
