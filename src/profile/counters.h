/*
 * One module's count of frames for each safepoint. Its layout never changes once it is built, so
 * any number of scans may count at once.
 */
#ifndef SM_PROFILE_COUNTERS_H
#define SM_PROFILE_COUNTERS_H

#include "base/hash.h"
#include "profile/profile_file.h"
#include "registry/registry.h"

typedef struct sm_counter {
    uint64_t address_plus_one; /* From the module's `counter_origin`. 0 if the place is empty. */
    _Atomic uint64_t frames;
} sm_counter;

typedef struct sm_counters {
    sm_profile_module module; /* Without its `safepoints`. */
    uint64_t addresses_hash;  /* Parts of one file that were added singly share its key. */
    struct sm_counters *next;
    size_t capacity;
    sm_counter table[];
} sm_counters;

/* The address's place, or the empty one where it would go. */
static inline sm_counter *sm_counter_for(sm_counters *counters, uint64_t address)
{
    size_t at =
        (size_t)((unsigned __int128)(address * UINT64_C(0x9e3779b97f4a7c15)) * counters->capacity >>
                 64);
    while (counters->table[at].address_plus_one &&
           counters->table[at].address_plus_one != address + 1)
        at = at + 1 == counters->capacity ? 0 : at + 1;
    return &counters->table[at];
}

/* `*range` starts as NULL, and remembers the last frame's. */
static inline void sm_count_frame(sm_registry *registry, const sm_range **range, uint64_t pc)
{
    /* A loaded object's range can hold added code, which has counters of its own. */
    if (!*range || pc <= (*range)->start || pc > (*range)->end ||
        !sm_range_map_is_empty(&registry->added))
        *range = sm_registry_range_at(registry, pc - 1);
    const sm_module *module = *range ? (*range)->module : NULL;
    if (!module || !module->counters)
        return;
    sm_counter *counter = sm_counter_for(module->counters, pc - module->counter_origin);
    if (counter->address_plus_one)
        atomic_fetch_add_explicit(&counter->frames, 1, memory_order_relaxed);
}

/* New counters for a module that is about to be published, or NULL if it has nothing to count. */
sm_status sm_counters_create(sm_registry *registry, const sm_compiler *compiler, sm_counters **out,
                             sm_error *err);

/* Returns whether any frame was counted. */
bool sm_counters_write(const sm_counters *counters, sm_profile_writer *writer);

#endif
