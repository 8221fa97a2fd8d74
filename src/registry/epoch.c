#include "registry/epoch.h"

void sm_epoch_retire(sm_epoch *epoch, sm_retiree *retiree)
{
    epoch->retired_bytes += retiree->bytes;
    retiree->retired_in = atomic_load(&epoch->now);
    retiree->next = NULL;
    *(epoch->oldest ? &epoch->newest->next : &epoch->oldest) = retiree;
    epoch->newest = retiree;
}

/* Moves on as far as helps. What was unlinked in an epoch before the result may be freed. */
static uint64_t advance(sm_epoch *epoch)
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

void sm_epoch_reclaim(sm_epoch *epoch)
{
    uint64_t limit = epoch->oldest ? advance(epoch) : 0;
    while (epoch->oldest && epoch->oldest->retired_in < limit) {
        sm_retiree *retiree = epoch->oldest;
        epoch->oldest = retiree->next;
        if (retiree->forks < epoch->forks_with_readers) {
            retiree->next = epoch->kept;
            epoch->kept = retiree;
        } else {
            epoch->retired_bytes -= retiree->bytes;
            retiree->destroy(retiree);
        }
    }
}

/* One of the readers may be the forking thread itself, in a callback, so what it can see stays. */
void sm_epoch_forget_readers(sm_epoch *epoch)
{
    epoch->forks++;
    for (int i = 0; i < SM_EPOCH_SHARDS; i++) {
        for (int side = 0; side < 2; side++) {
            if (atomic_exchange(&epoch->shards[i].readers[side], 0))
                epoch->forks_with_readers = epoch->forks;
        }
    }
}

static void destroy_all(sm_retiree *retiree)
{
    for (sm_retiree *next; retiree; retiree = next) {
        next = retiree->next;
        retiree->destroy(retiree);
    }
}

void sm_epoch_fini(sm_epoch *epoch)
{
    destroy_all(epoch->oldest);
    destroy_all(epoch->kept);
}
