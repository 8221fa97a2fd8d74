#include "table/address_set.h"

#define MARK_EVERY 128

typedef struct sm_address_mark {
    uint64_t previous; /* The address from which the distance at `offset` counts. */
    size_t offset;
} sm_address_mark;

bool sm_address_set_init(sm_address_set *set, const sm_entry *entries, size_t count)
{
    *set = (sm_address_set){0};
    if (count == 0)
        return true;

    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += sm_write_uleb(entries[i].address - (i ? entries[i - 1].address : 0), NULL);
    size_t mark_count = (count - 1) / MARK_EVERY + 1;
    sm_address_mark *marks = malloc(mark_count * sizeof *marks + size);
    if (!marks)
        return false;

    uint8_t *distances = (uint8_t *)(marks + mark_count);
    for (size_t i = 0, offset = 0; i < count; i++) {
        uint64_t previous = i ? entries[i - 1].address : 0;
        if (i % MARK_EVERY == 0)
            marks[i / MARK_EVERY] = (sm_address_mark){previous, offset};
        offset += sm_write_uleb(entries[i].address - previous, distances + offset);
    }
    *set = (sm_address_set){marks, mark_count, distances, size, count};
    return true;
}

void sm_address_set_fini(sm_address_set *set)
{
    free(set->marks);
}

size_t sm_address_set_bytes(const sm_address_set *set)
{
    return set->mark_count * sizeof(sm_address_mark) + set->size;
}

static int after_mark(const void *address, const void *mark)
{
    return *(const uint64_t *)address >= ((const sm_address_mark *)mark)->previous ? 1 : -1;
}

bool sm_address_set_meets(const sm_address_set *set, uint64_t low, uint64_t high)
{
    size_t passed =
        sm_lower_bound(&low, set->marks, set->mark_count, sizeof *set->marks, after_mark);
    if (passed == 0)
        return false;

    sm_address_iterator iterator = sm_address_set_iterate(set);
    iterator.address = set->marks[passed - 1].previous;
    iterator.in.offset = set->marks[passed - 1].offset;
    while (sm_address_next(&iterator)) {
        if (iterator.address > low)
            return iterator.address <= high;
    }
    return false;
}
