/*
 * One module's count of frames for each safepoint. Its layout never changes once it is built, so
 * any number of scans may count at once.
 */
#ifndef SM_PROFILE_COUNTERS_H
#define SM_PROFILE_COUNTERS_H

#include "compile/compile.h"
#include "profile/profile_file.h"
#include "table/prebuilt.h"

typedef struct sm_counter {
    uint64_t address_plus_one; /* From the module's origin. 0 if the place is empty. */
    _Atomic uint64_t frames;
} sm_counter;

typedef struct sm_counters {
    sm_profile_module module; /* Without its `safepoints`. */
    uint64_t addresses_hash;  /* Parts of one file that were added singly share its key. */
    struct sm_counters *next;
    size_t capacity;
    sm_counter table[];
} sm_counters;

/* A module's counters, which outlive it, and the address from which they count. */
typedef struct sm_placed_counters {
    sm_counters *counters;
    uint64_t origin;
} sm_placed_counters;

SM_INLINE sm_counter *sm_first_place_for(sm_counters *counters, uint64_t address)
{
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    return &counters->table[(size_t)((unsigned __int128)hash * counters->capacity >> 64)];
}

/* The address's place, or the empty one where it would go. */
SM_INLINE sm_counter *sm_counter_for(sm_counters *counters, uint64_t address)
{
    sm_counter *place = sm_first_place_for(counters, address);
    while (place->address_plus_one != address + 1 && place->address_plus_one)
        place = place + 1 == counters->table + counters->capacity ? counters->table : place + 1;
    return place;
}

/* The file that a module's code is in. `build_id` may be empty. */
typedef struct sm_counted_file {
    const char *name;
    uint64_t bias;
    sm_bytes build_id;
    bool is_file;                /* False for code in no file, which has only a name. */
    const sm_prebuilt *prebuilt; /* If the file has one. Then there is no list of functions. */
} sm_counted_file;

/* `safepoints` has at least one. free() releases the counters. */
sm_status sm_counters_create(const sm_counted_file *file, const sm_function_list *listed,
                             const sm_safepoints *safepoints, sm_placed_counters *made,
                             sm_error *err);

/* Returns whether any frame was counted. */
bool sm_counters_write(const sm_counters *counters, sm_profile_writer *writer);

#endif
