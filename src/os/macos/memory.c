#include "os/memory.h"

#include <mach/mach_init.h>
#include <mach/vm_map.h>
#include <stdlib.h>
#include <sys/mman.h>

void *sm_allocate_for_scans(size_t size)
{
    void *memory;
    return posix_memalign(&memory, SM_CACHE_LINE, size) == 0 ? memory : NULL;
}

void sm_free_for_scans(const void *memory)
{
    free((void *)memory);
}

void *sm_map_zeroes(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void sm_unmap_zeroes(void *memory, size_t size)
{
    munmap(memory, size);
}

/* msync() itself is a cancellation point. */
bool sm_is_mapped(uint64_t start, uint64_t end)
{
    uint64_t first_page = start & ~(uint64_t)(vm_page_size - 1);
    return vm_msync(mach_task_self(), first_page, end - first_page,
                    VM_SYNC_ASYNCHRONOUS | VM_SYNC_CONTIGUOUS) == KERN_SUCCESS;
}

bool sm_is_readable(uint64_t address)
{
    char byte;
    vm_size_t size;
    return vm_read_overwrite(mach_task_self(), address, 1, (uintptr_t)&byte, &size) == KERN_SUCCESS;
}
