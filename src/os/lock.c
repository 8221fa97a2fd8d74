#include "os/lock.h"

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static sm_lock *locks_by_rank[SM_INNER_LOCK + 1];

#define FOR_EACH_LOCK(lock)                                       \
    for (size_t rank = 0; rank < SM_COUNT(locks_by_rank); rank++) \
        for (sm_lock * (lock) = locks_by_rank[rank]; (lock); (lock) = (lock)->next)

static void take_all(void)
{
    pthread_mutex_lock(&list_mutex);
    FOR_EACH_LOCK (lock)
        pthread_mutex_lock(&lock->mutex);
}

static void release_all(void)
{
    FOR_EACH_LOCK (lock)
        pthread_mutex_unlock(&lock->mutex);
    pthread_mutex_unlock(&list_mutex);
}

static void start_child(void)
{
    FOR_EACH_LOCK (lock) {
        if (lock->in_child)
            lock->in_child(lock->data);
    }
    release_all();
}

/* Registered early, so that the program's own fork handlers find the library's locks free. */
SM_AT_START(watch_forks)
{
    pthread_atfork(take_all, release_all, start_child);
}

void sm_lock_init(sm_lock *lock, sm_lock_rank rank, void (*in_child)(void *data), void *data)
{
    sm_lock **first = &locks_by_rank[rank];
    pthread_mutex_init(&lock->mutex, NULL);
    lock->in_child = in_child;
    lock->data = data;

    pthread_mutex_lock(&list_mutex);
    lock->link_to_this = first;
    lock->next = *first;
    if (lock->next)
        lock->next->link_to_this = &lock->next;
    *first = lock;
    pthread_mutex_unlock(&list_mutex);
}

void sm_lock_fini(sm_lock *lock)
{
    pthread_mutex_lock(&list_mutex);
    *lock->link_to_this = lock->next;
    if (lock->next)
        lock->next->link_to_this = lock->link_to_this;
    pthread_mutex_unlock(&list_mutex);
    pthread_mutex_destroy(&lock->mutex);
}

sm_held_lock sm_lock_take(sm_lock *lock)
{
    sm_held_lock held = {lock, 0};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &held.cancel_state);
    pthread_mutex_lock(&lock->mutex);
    return held;
}

void sm_lock_release(const sm_held_lock *held)
{
    pthread_mutex_unlock(&held->lock->mutex);
    pthread_setcancelstate(held->cancel_state, NULL);
}
