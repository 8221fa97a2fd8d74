/* From step 5 on: several threads share the heap, and stop for each collection. */
#ifndef TUTORIAL_THREADS_H
#define TUTORIAL_THREADS_H

#include "allocating.h"

#include <pthread.h>

enum {
    THREADS = 4,
    CHUNK_SIZE = 1 << 12,
};

static sm_world *world;
static uint32_t stop_wanted;
static space heap; /* Threads take their chunks from it. */

SM_POLL
{
    if (__builtin_expect(__atomic_load_n(&stop_wanted, __ATOMIC_RELAXED), 0))
        sm_world_poll(world);
}

/* Each step has its own of these. The first makes room in `heap`, and each thread runs the second.
 */
static void collect(void);
static long work(void);

static void take_chunk_away(sm_context *context, void *its_chunk, void *data)
{
    (void)context, (void)data;
    *(space *)its_chunk = (space){0};
}

/* Another thread may have collected while this one waited for its turn. */
static void collect_if_full(void *data)
{
    (void)data;
    if (heap.next + CHUNK_SIZE <= heap.end)
        return;
    check(sm_world_each_thread(world, take_chunk_away, NULL, &err));
    collect();
    if (heap.next + CHUNK_SIZE > heap.end)
        die("the heap is full");
}

static void refill(void)
{
    uintptr_t start;
    while ((start = __atomic_fetch_add(&heap.next, CHUNK_SIZE, __ATOMIC_RELAXED)) + CHUNK_SIZE >
           heap.end)
        sm_world_stop(world, collect_if_full, NULL);
    chunk = (space){start, start, start + CHUNK_SIZE};
}

static void *run_thread(void *result)
{
    check(sm_world_attach(world, &chunk, &err));
    *(long *)result = work();
    sm_world_detach(world);
    return NULL;
}

/* It waits, so an attached thread must call it through sm_world_block(). */
static void run_threads(void *total)
{
    pthread_t threads[THREADS];
    long results[THREADS];
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, run_thread, &results[i]))
            die("no thread could be started");
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        *(long *)total += results[i];
    }
}

static void open_world(void)
{
    open_index();
    check(sm_world_create(&stop_wanted, &world, &err));
    check(sm_world_attach(world, &chunk, &err));
}

#endif
