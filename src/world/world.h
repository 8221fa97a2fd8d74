/*
 * A *mutator* is an attached thread. It is *parked* while a stop need not wait for it, and its
 * roots are then those of `context`.
 *
 * A thread parks and unparks without the lock. It writes its own state and then reads the flag,
 * and a stop writes the flag and then reads the states, so at least one of them sees the other.
 * Those writes are exchanges, which stay ordered before the reads under an emulator too.
 */
#ifndef SM_WORLD_WORLD_H
#define SM_WORLD_WORLD_H

#include "base/list.h"
#include "index/descriptor.h"
#include "os/lock.h"

#include <stackmap/world.h>
#include <stdatomic.h>

typedef struct sm_mutator {
    sm_world *world;
    void *data;
    _Atomic(sm_context *) context; /* Holds still while the thread is parked. */
    _Atomic uint32_t parked;       /* On RISC-V, exchanging a byte would need libatomic. */
    sm_link link;

    /* Only the thread itself uses the rest. */
    struct sm_block *block; /* The sm_world_block() that it is in, if it is on that stack. */
    bool has_exit_hook;     /* That block's is set. */
    unsigned open_blocks;   /* On the thread's own stack. A detach waits for them to end. */
    bool detach_wanted;
    struct sm_mutator *next_of_thread; /* The same thread, in another world. */
} sm_mutator;

/* A fiber is *idle* if it holds no root that a minor scan needs. The others are *recent*. */
struct sm_fiber {
    sm_back_link link;
    sm_described_fiber described;
    sm_world *world;
    sm_context *home; /* What sm_park() gave, while it is parked. */
    size_t number;    /* In the world's array. Needs the lock, or a stop. */
    uint8_t age;      /* Marking scans since it last ran. */
    bool is_idle;
};

struct sm_world {
    _Atomic uint32_t *flag;
    _Atomic uint32_t own_flag;
    pthread_key_t key; /* Its destructor detaches a thread that exits. */

    sm_lock lock;
    pthread_cond_t parking;  /* The stopping thread waits on this. */
    pthread_cond_t resuming; /* All others wait on this. */
    sm_list mutators;
    sm_mutator *lost_in_fork; /* Kept, since the fork may be inside a loop over the list. */
    unsigned held_up;         /* Threads waiting to run. The next stop lets them go first. */
    uint64_t turns_given, turns_over; /* Requests to stop are served in order. */
    _Atomic bool stopped;             /* The list and the contexts hold still. */
    pthread_t stopper;

    /* Those from `recent_count` on are idle. A scan makes others so, and the stop's end moves them.
     */
    SM_VECTOR(sm_fiber *) fibers;
    size_t recent_count;
    _Atomic bool has_newly_idle;
    _Atomic uint32_t owner; /* Of the one index whose scans make fibers idle: the first to mark. */
    sm_back_link link;
    sm_described_world described;
};

static inline sm_context *sm_fiber_context(const sm_fiber *fiber)
{
    return sm_pointer(fiber->described.context);
}

/* In no order. `fiber` is NULL for the first. */
static inline sm_fiber *sm_next_fiber(const sm_world *world, const sm_fiber *fiber)
{
    uint64_t next = fiber ? fiber->described.next : world->described.first_fiber;
    return next ? SM_CONTAINER(sm_pointer(next), sm_fiber, described) : NULL;
}

/* With the lock held, at the end of a stop. */
void sm_world_sort_fibers(sm_world *world);

/* With the lock held. Waits until no stop is wanted or under way. */
void sm_world_sit_out_stop(sm_world *world);

/* With the lock held. */
bool sm_is_stopped_by_this_thread(const sm_world *world);

/* Ends the thread's block, if it is in one, and waits for the end of any stop. */
void sm_become_running(sm_mutator *self);

/* A fiber can come back from any call on another thread, so ask again after each. */
sm_mutator *sm_current_mutator(const sm_world *world);
sm_mutator *sm_first_mutator_of_thread(void);
bool sm_is_stopper(sm_world *world);

void sm_mutator_park(sm_mutator *self, sm_context *context);

/* Waits for the end of any stop that is under way. */
void sm_mutator_unpark(sm_mutator *self);

/* Makes running whichever thread is parked at `context`, whose stack has left that thread. */
void sm_world_disown(sm_world *world, const sm_context *context);

#endif
