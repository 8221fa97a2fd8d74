#include "os/lock.h"
#include "os/memory.h"

#include <stdlib.h>

#define SHARED_WORDS ((size_t)1 << 17)

typedef struct sm_shared_mapping {
    uint64_t *words;
    size_t size, used, holders;
} sm_shared_mapping;

SM_STATIC_LOCK(arena_lock, NULL)
static sm_shared_mapping *filling;

static sm_shared_mapping *map_words(size_t words)
{
    sm_shared_mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping)
        return NULL;
    mapping->size = words;
    if (!(mapping->words = sm_map_zeroes(words * sizeof(uint64_t)))) {
        free(mapping);
        return NULL;
    }
    return mapping;
}

bool sm_reserve(sm_reservation *reservation, size_t words)
{
    *reservation = (sm_reservation){0};
    if (!words)
        return true;
    SM_HOLD(&arena_lock);
    sm_shared_mapping *mapping = filling;
    if (words > SHARED_WORDS / 8)
        mapping = map_words(words);
    else if (!mapping || words > mapping->size - mapping->used)
        mapping = filling = map_words(SHARED_WORDS);
    if (!mapping)
        return false;
    *reservation = (sm_reservation){mapping->words + mapping->used, mapping};
    mapping->used += words;
    mapping->holders++;
    return true;
}

void sm_release(sm_reservation *reservation)
{
    sm_shared_mapping *mapping = reservation->mapping;
    if (!mapping)
        return;
    SM_HOLD(&arena_lock);
    if (--mapping->holders)
        return;
    filling = mapping == filling ? NULL : filling;
    sm_unmap_zeroes(mapping->words, mapping->size * sizeof(uint64_t));
    free(mapping);
}
