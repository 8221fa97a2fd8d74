#include "os/memory.h"

#include <malloc.h>
#include <windows.h>

void *sm_allocate_for_scans(size_t size)
{
    return _aligned_malloc(size, SM_CACHE_LINE);
}

void sm_free_for_scans(const void *memory)
{
    _aligned_free((void *)memory);
}

void *sm_map_zeroes(size_t size)
{
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void sm_unmap_zeroes(void *memory, size_t size)
{
    (void)size;
    VirtualFree(memory, 0, MEM_RELEASE);
}

bool sm_is_mapped(uint64_t start, uint64_t end)
{
    for (MEMORY_BASIC_INFORMATION region; start < end;
         start = (uintptr_t)region.BaseAddress + region.RegionSize) {
        if (!VirtualQuery(sm_pointer(start), &region, sizeof region) || region.State != MEM_COMMIT)
            return false;
    }
    return true;
}

bool sm_is_readable(uint64_t address)
{
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery(sm_pointer(address), &region, sizeof region) &&
           region.State == MEM_COMMIT && !(region.Protect & (PAGE_GUARD | PAGE_NOACCESS));
}
