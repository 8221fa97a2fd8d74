#include "os/memory.h"

#include "os/lock.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)
#define SHARED_WORDS ((size_t)1 << 17)

void *sm_allocate_for_scans(size_t size)
{
    void *memory;
    if (posix_memalign(&memory, size < HUGE_PAGE ? SM_CACHE_LINE : HUGE_PAGE, size) != 0)
        return NULL;
    /* A collection finds the TLB as cold as the caches. */
    if (size >= HUGE_PAGE)
        madvise(memory, size & ~(HUGE_PAGE - 1), MADV_HUGEPAGE);
    return memory;
}

typedef struct sm_shared_mapping {
    uint64_t *words;
    size_t size, used, holders;
} sm_shared_mapping;

SM_STATIC_LOCK(arena_lock, NULL)
static sm_shared_mapping *filling;

static sm_shared_mapping *map_words(size_t words)
{
    sm_shared_mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping)
        return NULL;
    mapping->size = words;
    mapping->words = mmap(NULL, words * sizeof(uint64_t), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping->words == MAP_FAILED) {
        free(mapping);
        return NULL;
    }
    /* Or the first word that is written could take 2 MB. */
    madvise(mapping->words, words * sizeof(uint64_t), MADV_NOHUGEPAGE);
    return mapping;
}

bool sm_reserve(sm_reservation *reservation, size_t words)
{
    *reservation = (sm_reservation){0};
    if (!words)
        return true;
    SM_HOLD(&arena_lock);
    sm_shared_mapping *mapping = filling;
    if (words > SHARED_WORDS / 8)
        mapping = map_words(words);
    else if (!mapping || words > mapping->size - mapping->used)
        mapping = filling = map_words(SHARED_WORDS);
    if (!mapping)
        return false;
    *reservation = (sm_reservation){mapping->words + mapping->used, mapping};
    mapping->used += words;
    mapping->holders++;
    return true;
}

void sm_release(sm_reservation *reservation)
{
    sm_shared_mapping *mapping = reservation->mapping;
    if (!mapping)
        return;
    SM_HOLD(&arena_lock);
    if (--mapping->holders)
        return;
    filling = mapping == filling ? NULL : filling;
    munmap(mapping->words, mapping->size * sizeof(uint64_t));
    free(mapping);
}

bool sm_is_mapped(uint64_t start, uint64_t end)
{
    uint64_t first_page = start & ~(getauxval(AT_PAGESZ) - 1);
    /* msync() itself is a cancellation point. */
    return syscall(SYS_msync, first_page, end - first_page, MS_ASYNC) == 0;
}
