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

#include "os/lock.h"

#include <stackmap/world.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef struct sm_mutator {
    sm_world *world;
    void *data;
    _Atomic(sm_context *) context; /* Holds still while the thread is parked. */
    _Atomic bool parked;
    LIST_ENTRY(sm_mutator) link;

    /* Only the thread itself uses the rest. */
    struct sm_block *block; /* The sm_world_block() that it is in, if it is on that stack. */
    bool has_exit_hook;     /* That block's is set. */
    unsigned open_blocks;   /* On the thread's own stack. A detach waits for them to end. */
    bool detach_wanted;
    struct sm_mutator *next_of_thread; /* The same thread, in another world. */
} sm_mutator;

struct sm_world {
    _Atomic uint32_t *flag;
    _Atomic uint32_t own_flag;
    pthread_key_t key; /* Its destructor detaches a thread that exits. */

    sm_lock lock;
    pthread_cond_t parking;  /* The stopping thread waits on this. */
    pthread_cond_t resuming; /* All others wait on this. */
    LIST_HEAD(, sm_mutator) mutators;
    sm_mutator *lost_in_fork; /* Kept, since the fork may be inside a loop over the list. */
    unsigned held_up;         /* Threads waiting to run. The next stop lets them go first. */
    uint64_t turns_given, turns_over; /* Requests to stop are served in order. */
    _Atomic bool stopped;             /* The list and the contexts hold still. */
    pthread_t stopper;
};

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
