/*
 * Tells the writer when no reader can still see what it has unlinked. Neither side ever waits.
 *
 * A reader counts itself on the side that the epoch's parity names. The epoch moves on only when
 * the other side is empty, so two moves after an unlinking, both sides have been seen empty.
 */
#ifndef SM_REGISTRY_EPOCH_H
#define SM_REGISTRY_EPOCH_H

#include "base/common.h"

#include <stdatomic.h>

/* Collector threads that scan at once mostly count on different cache lines. */
#define SM_EPOCH_SHARDS 8

typedef _Atomic uint32_t sm_reader_count;

/* Something that readers can reach, and that is therefore freed late. */
typedef struct sm_retiree {
    void (*destroy)(struct sm_retiree *self);
    size_t bytes;
    uint64_t forks; /* The epoch's, when this was published. */
    uint64_t retired_in;
    struct sm_retiree *next;
} sm_retiree;

/* A zeroed one is ready. */
typedef struct sm_epoch {
    _Atomic uint64_t now;
    uint64_t forks; /* A reader from before the last fork is no longer counted. */

    /* The writer's. */
    uint64_t forks_with_readers; /* What was published before this many forks is kept for good. */
    sm_retiree *oldest, *newest, *kept;
    size_t retired_bytes;

    struct {
        _Alignas(SM_CACHE_LINE) sm_reader_count readers[2];
    } shards[SM_EPOCH_SHARDS];
} sm_epoch;

typedef struct sm_epoch_reader {
    sm_epoch *epoch;
    sm_reader_count *count;
    uint64_t forks;
} sm_epoch_reader;

SM_INLINE sm_epoch_reader sm_epoch_enter(sm_epoch *epoch)
{
    /* The stack's address stands in for a thread ID: thread-local storage can allocate. */
    char local;
    uint32_t hash = (uint32_t)((uintptr_t)&local >> 20) * 0x9e3779b1U;
    uint64_t now = atomic_load_explicit(&epoch->now, memory_order_relaxed);
    sm_reader_count *count =
        &epoch->shards[(uint64_t)hash * SM_EPOCH_SHARDS >> 32].readers[now & 1];
    atomic_fetch_add(count, 1);
    return (sm_epoch_reader){epoch, count, epoch->forks};
}

SM_INLINE void sm_epoch_leave(const sm_epoch_reader *reader)
{
    if (SM_LIKELY(reader->forks == reader->epoch->forks))
        atomic_fetch_sub_explicit(reader->count, 1, memory_order_release);
}

/* Reads to the end of the enclosing block, also if the thread is cancelled in a callback. */
#define SM_READ_UNTIL_RETURN(reader) \
    __attribute__((cleanup(sm_epoch_leave), unused)) sm_epoch_reader reader_ = (reader)

/* The rest is for the writer. */

static inline void sm_epoch_publish(const sm_epoch *epoch, sm_retiree *retiree)
{
    retiree->forks = epoch->forks;
}

/* After it has been unlinked. */
void sm_epoch_retire(sm_epoch *epoch, sm_retiree *retiree);

/* Frees what no reader can see any more. */
void sm_epoch_reclaim(sm_epoch *epoch);

/* In a forked child, whose parent's other threads will never leave. */
void sm_epoch_forget_readers(sm_epoch *epoch);

/* Frees all that is retired. No reader may be left. */
void sm_epoch_fini(sm_epoch *epoch);

#endif
