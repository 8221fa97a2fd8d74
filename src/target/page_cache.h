/* A walk reads a word at a time, and each read may be a system call or a trip through Python. */
#ifndef SM_TARGET_PAGE_CACHE_H
#define SM_TARGET_PAGE_CACHE_H

#include "base/memory.h"

#define SM_PAGE 4096
#define SM_CACHED_PAGES 16

/* A zeroed one needs only `source`. */
typedef struct sm_page_cache {
    sm_memory source;
    struct {
        uint64_t number_plus_one;
        bool is_whole; /* A core can end inside a page. */
        uint8_t bytes[SM_PAGE];
    } pages[SM_CACHED_PAGES];
} sm_page_cache;

static inline bool sm_page_cache_read(sm_page_cache *cache, uint64_t address, void *out,
                                      size_t size)
{
    uint64_t number = address / SM_PAGE;
    if (!sm_fits(address % SM_PAGE, size, SM_PAGE))
        return size <= UINT64_MAX - address && sm_memory_read(&cache->source, address, out, size);

    __typeof__(&cache->pages[0]) page = &cache->pages[number % SM_CACHED_PAGES];
    if (page->number_plus_one != number + 1) {
        page->number_plus_one = number + 1;
        page->is_whole = sm_memory_read(&cache->source, number * SM_PAGE, page->bytes, SM_PAGE);
    }
    if (!page->is_whole)
        return sm_memory_read(&cache->source, address, out, size);
    memcpy(out, page->bytes + address % SM_PAGE, size);
    return true;
}

/* Reads text of less than `size` bytes. Longer text is cut; unreadable text is cut there. */
static inline void sm_memory_read_text(const sm_memory *memory, uint64_t address, char *text,
                                       size_t size)
{
    size_t length = 0;
    while (length + 1 < size && sm_memory_read(memory, address + length, &text[length], 1) &&
           text[length])
        length++;
    text[length] = '\0';
}

#endif
