/*
 * A mutex that a fork cannot strand. The forking thread first takes every such lock, so the child
 * never sees data that a thread it does not have was in the middle of changing.
 */
#ifndef SM_OS_LOCK_H
#define SM_OS_LOCK_H

#include "base/common.h"

#include <pthread.h>

/* A thread may take an inner lock while it holds an outer one, and never the other way round. */
typedef enum sm_lock_rank {
    SM_OUTER_LOCK,
    SM_INNER_LOCK,
} sm_lock_rank;

typedef struct sm_lock {
    pthread_mutex_t mutex;
    void (*in_child)(void *data);
    void *data;
    struct sm_lock *next, **link_to_this;
} sm_lock;

/* `in_child`, which may be NULL, runs in a forked child while the lock is still held. */
void sm_lock_init(sm_lock *lock, sm_lock_rank rank, void (*in_child)(void *data), void *data);
void sm_lock_fini(sm_lock *lock);

/* A lock with static storage, which is ready before the program's own constructors run. */
#define SM_STATIC_LOCK(name, in_child)                        \
    static sm_lock name;                                      \
    SM_AT_START(init_##name)                                  \
    {                                                         \
        sm_lock_init(&(name), SM_INNER_LOCK, in_child, NULL); \
    }

typedef struct sm_held_lock {
    sm_lock *lock;
    int cancel_state;
} sm_held_lock;

sm_held_lock sm_lock_take(sm_lock *lock);
void sm_lock_release(const sm_held_lock *held);

/*
 * Holds the lock to the end of the enclosing block. The thread cannot be cancelled meanwhile, and
 * releases the lock even if it exits inside a callback.
 */
#define SM_HOLD(lock) \
    __attribute__((cleanup(sm_lock_release), unused)) sm_held_lock held_ = sm_lock_take(lock)

/* Lets go of a held lock until `condition` is signalled. */
static inline void sm_lock_wait(sm_lock *lock, pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &lock->mutex);
}

#endif
