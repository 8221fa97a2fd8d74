#include "os/kept_bytes.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* Unlike any other move, this leaves the old range mapped. */
static bool move_pages(const uint8_t *from, const uint8_t *to, size_t size)
{
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
    return mremap((void *)from, size, size, flags, to) == to;
}

/*
 * Maps a file's pages a second time, with no file opened. It needs Linux 5.13. Pages that are in no
 * file, as when a packer has loaded the object, leave zeros behind, and so are moved back.
 */
static bool share_pages(const uint8_t *original, const uint8_t *second, size_t size)
{
    return move_pages(original, second, size) &&
           (memcmp(original, second, SM_SMALLEST_PAGE) == 0 || !move_pages(second, original, size));
}

static bool keep(sm_kept_bytes *kept, sm_bytes bytes, bool shares)
{
    size_t page = getauxval(AT_PAGESZ), start = (uintptr_t)bytes.data % page;
    size_t end = start + bytes.size, size = sm_align_up(end, page);
    const uint8_t *original = bytes.data - start;
    if (shares && size <= 2 * page)
        return false;
    uint8_t *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return false;

    /* The first and last pages are always copied, as they may also hold code that was patched. */
    size_t first_shared = shares ? page : end, after_shared = shares ? size - page : end;
    if (shares && !share_pages(original + page, mapping + page, size - 2 * page)) {
        munmap(mapping, size);
        return false;
    }
    memcpy(mapping + start, original + start, first_shared - start);
    memcpy(mapping + after_shared, original + after_shared, end - after_shared);
    *kept = (sm_kept_bytes){mapping + start, shares ? 2 * page : size, mapping, size};
    return true;
}

bool sm_keep_bytes(sm_kept_bytes *kept, sm_bytes bytes)
{
    return keep(kept, bytes, true) || keep(kept, bytes, false);
}

void sm_release_kept(sm_kept_bytes *kept)
{
    if (kept->mapping)
        munmap(kept->mapping, kept->mapping_size);
}
