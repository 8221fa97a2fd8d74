/*
 * A *mutator* is an attached thread. It is *parked* while a stop need not wait for it.
 *
 * A thread parks and unparks without the lock. It writes its own state and then reads the flag,
 * and a stop writes the flag and then reads the states, so at least one of them sees the other.
 * Those writes are exchanges, which stay ordered before the reads under an emulator too.
 *
 * A thread has its *own* stack, whose bounds the system gives. Any other is *made*. A stop finds
 * each stack in one of these states:
 *
 *     State     It got there by                          Its roots are found from
 *     current   a thread blocked or polled on it         that thread's context
 *     listed    sm_fiber_park()                          the fiber's context
 *     linked    a callback from a block on it            the callback, which leads to the block
 *     held      own: its thread left it inside a block   that block's context
 *     private   sm_park()                                the runtime's own list
 *     left      a switch that told the library nothing   nowhere
 *
 * account.c refuses the scan if it can show that a stack's roots would be missed.
 */
#ifndef SM_WORLD_WORLD_H
#define SM_WORLD_WORLD_H

#include "arch/native.h"
#include "base/list.h"
#include "index/descriptor.h"
#include "os/lock.h"
#include "os/thread.h"
#include "walk/stubs.h"

#include <stackmap/world.h>
#include <stdatomic.h>

/* Names a block. It may outlive the block, whose frame is then gone. */
typedef struct sm_ticket {
    sm_weak_link link; /* Its `older` is NULL for no block. */
    struct sm_block *block;
    bool is_on_own_stack;
} sm_ticket;

/* A block saves this, and puts it back when it ends. */
typedef struct sm_own_stack {
    sm_weak_link block;  /* The innermost that is open. */
    bool is_called_back; /* An sm_world_unblock() is open inside that, on this stack. */
    sm_context *parked;  /* By the outermost sm_park() inside that. */
    bool is_listed;      /* That was sm_fiber_park(). */
} sm_own_stack;

typedef struct sm_mutator {
    sm_world *world;
    void *data;
    _Atomic(sm_context *) context; /* Holds still while the thread is parked. */
    _Atomic uint32_t parked;       /* On RISC-V, exchanging a byte would need libatomic. */
    sm_link link;

    /* The thread changes these only while it runs. */
    sm_ticket blocked_in; /* While it is parked. */
    sm_own_stack own;
    sm_span own_memory; /* From a little below where it attached, to its own stack's end. */
    uint64_t attached_at;
    uint64_t private_park; /* The context of an sm_park() that is open on a made stack, or 0. */

    /* Only the thread itself uses the rest. */
    uint64_t block_count; /* Starts far from any other thread's, to give each block a serial. */
    bool has_made_hook;
    sm_exit_hook made_hook; /* A copy of the one that is set on a made stack, which may be gone. */
    bool detach_wanted;
    struct sm_mutator *next_of_thread; /* The same thread, in another world. */
} sm_mutator;

/* A minor scan passes over an *idle* fiber (marks/marker.h). The others are *recent*. */
struct sm_fiber {
    sm_back_link link;
    sm_described_fiber described;
    sm_world *world;
    sm_context *made_at;    /* What sm_park() gave, while it is parked. */
    int32_t token_distance; /* From there to a word of its stack that points to this. */
    bool is_idle;
    bool is_stray; /* The thread `resumer` has resumed it, and is not attached. */
    size_t number; /* In the world's array. Needs the lock, or a stop. */
    pthread_t resumer;
};

struct sm_world {
    _Atomic uint32_t *flag;
    _Atomic uint32_t own_flag;
    pthread_key_t key; /* Its destructor detaches a thread that exits. */

    sm_lock lock;
    pthread_cond_t parking;  /* The stopping thread waits on this. */
    pthread_cond_t resuming; /* Threads that want to run wait on this. */
    sm_list mutators;
    sm_mutator *lost_in_fork; /* Kept, since the fork may be inside a loop over the list. */
    unsigned held_up;         /* Threads waiting to run. The next round lets them go first. */

    /* stop.c defines these terms. */
    sm_list askers;
    size_t asker_count, left_in_round;
    sm_mutator *unchecked; /* It and those after it may still be running. */
    sm_mutator *released;  /* So may this one. */
    _Atomic bool stopped;  /* The list and the contexts hold still. */
    pthread_t stopper;
    sm_context *outsider; /* The stopper's stack, if it is attached to no world. */

    /* Those from `recent_count` on are idle. A scan may change that, and the stop's end sorts them.
     */
    SM_VECTOR(sm_fiber *) fibers;
    size_t recent_count, stray_count;
    _Atomic bool has_newly_idle, has_newly_recent;
    _Atomic bool was_marked_in_stop, has_failed_in_stop;
    _Atomic size_t woken_count_to_be; /* What `woken_count` becomes at the stop's end. */
    size_t woken_count;     /* sm_woken_count, when the idle fibers were last looked at. */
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

/* world.c. A fiber can come back from any call on another thread, so ask again after each. */

sm_mutator *sm_current_mutator(const sm_world *world);
sm_mutator *sm_first_mutator_of_thread(void);
bool sm_is_stopper(sm_world *world);

/* These two need the lock. The second waits until no stop is wanted or under way. */
bool sm_is_stopped_by_this_thread(const sm_world *world);
void sm_world_sit_out_stop(sm_world *world);

void sm_mutator_park(sm_mutator *self, sm_context *context);

/* Waits for the end of any stop that is under way. */
void sm_mutator_unpark(sm_mutator *self);

/* Makes running whichever thread is parked at `context`, whose stack has left that thread. */
void sm_world_disown(sm_world *world, const sm_context *context);

/* stop.c. Both need the lock. */

void sm_wake_first_asker(sm_world *world);
void sm_forget_askers_in_child(sm_world *world);

/* block.c */

bool sm_is_on_own_stack(const sm_mutator *self, const void *address);

/* The context of the innermost block that is open on the thread's own stack, or NULL. */
sm_context *sm_own_block(const sm_mutator *self);

/* Waits for the end of any stop. */
void sm_become_running(sm_mutator *self);

/* Blocks this thread again, unless the block has ended or is on another thread's own stack. */
void sm_return_to_block(sm_mutator *self, const sm_ticket *ticket);

/* park.c */

typedef struct sm_parking {
    sm_fiber *fiber;
    sm_parked_fn *fn;
    void *data;
    sm_context *context;
} sm_parking;

/* fibers.c */

/* What sm_fiber_park() gives sm_park(), with an sm_parking. */
sm_parked_fn sm_enter_parked_fiber;

/* These two need the lock. The first is for the end of a stop, and the second for an attach. */
void sm_world_sort_fibers(sm_world *world);
void sm_adopt_stray_fibers(sm_world *world);

/* account.c. These are for a stopped world. */

/* The context of a thread's own stack if that is held, and otherwise NULL. */
sm_context *sm_held_stack(const sm_mutator *thread);

/* It also fails outside a stop. Without an index it checks less. */
sm_status sm_account_for_world(const sm_world *world, sm_index *index, sm_error *err);
sm_status sm_account_for_thread(const sm_mutator *thread, sm_index *index, sm_error *err);
sm_status sm_account_for_fiber(const sm_fiber *parked, sm_error *err);

/* park.c */
sm_park_fn sm_tell_worlds_of_park;

#endif
