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

typedef struct sm_epoch {
    _Atomic uint64_t now;
    uint64_t forks; /* A reader from before the last fork is no longer counted. */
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

/* In a forked child, whose parent's other threads will never leave. */
static inline void sm_epoch_forget_readers(sm_epoch *epoch)
{
    epoch->forks++;
    for (int i = 0; i < SM_EPOCH_SHARDS; i++)
        epoch->shards[i].readers[0] = epoch->shards[i].readers[1] = 0;
}

/* Moves on as far as helps. What was unlinked in an epoch before the result may be freed. */
static inline uint64_t sm_epoch_advance(sm_epoch *epoch)
{
    uint64_t now = atomic_load(&epoch->now);
    for (int move = 0; move < 2; move++) {
        /* Adding 0 orders the unlinking before the reads of any reader that counts itself later. */
        uint32_t readers = 0;
        for (int i = 0; i < SM_EPOCH_SHARDS; i++)
            readers |= atomic_fetch_add(&epoch->shards[i].readers[(now + 1) & 1], 0);
        if (readers)
            break;
        atomic_store(&epoch->now, ++now);
    }
    return now ? now - 1 : 0;
}

#endif
