#include "os/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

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

void sm_free_for_scans(const void *memory)
{
    free((void *)memory);
}

void *sm_map_zeroes(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Or the first word that is written could take 2 MB. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void sm_unmap_zeroes(void *memory, size_t size)
{
    munmap(memory, size);
}

bool sm_is_mapped(uint64_t start, uint64_t end)
{
    uint64_t first_page = start & ~(getauxval(AT_PAGESZ) - 1);
    /* msync() itself is a cancellation point. */
    return syscall(SYS_msync, first_page, end - first_page, MS_ASYNC) == 0;
}

/* The kernel reads a set of signals before it rejects what it is asked to do with them. */
bool sm_is_readable(uint64_t address)
{
    int error = errno;
    bool is_readable = address >= SM_SMALLEST_PAGE &&
                       syscall(SYS_rt_sigprocmask, -1, address & ~(uint64_t)7, NULL, 8) < 0 &&
                       errno == EINVAL;
    errno = error;
    return is_readable;
}
