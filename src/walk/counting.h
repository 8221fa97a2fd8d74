/* Counting the frames that scans see, for a profile. */
#ifndef SM_WALK_COUNTING_H
#define SM_WALK_COUNTING_H

#include "index/index.h"

#define SM_LOGGED_FRAMES 64

/* Returns false if these are not the address's counters, or it is not counted. */
SM_INLINE bool sm_count_frames(const sm_placed_counters *placed, sm_return_address address,
                               uint64_t frames)
{
    sm_counter *counter =
        placed->counters ? sm_counter_for(placed->counters, address.value - placed->origin) : NULL;
    if (!counter || !counter->address_plus_one)
        return false;
    atomic_fetch_add_explicit(&counter->frames, frames, memory_order_relaxed);
    return true;
}

/* The kernel logs frames, so that their counters' cache misses overlap and a recursion is one add.
 */
typedef struct sm_frame_log {
    sm_placed_counters last; /* Those of the last frame that was counted. Zero it at first. */
    size_t count;
    sm_return_address frames[SM_LOGGED_FRAMES];
} sm_frame_log;

void sm_count_logged_frames(sm_frame_log *log, sm_registry *registry);

#endif
