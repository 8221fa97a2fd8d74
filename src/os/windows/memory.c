#include "os/memory.h"

#include "os/kept_bytes.h"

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

bool sm_keep_bytes(sm_kept_bytes *kept, sm_bytes bytes)
{
    size_t start = (uintptr_t)bytes.data % SM_SMALLEST_PAGE, size = start + bytes.size;
    uint8_t *copy = sm_map_zeroes(size);
    if (copy)
        *kept = (sm_kept_bytes){memcpy(copy + start, bytes.data, bytes.size), size, copy, size};
    return copy;
}

void sm_release_kept(sm_kept_bytes *kept)
{
    if (kept->mapping)
        sm_unmap_zeroes(kept->mapping, kept->mapping_size);
}
