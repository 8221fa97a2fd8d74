/* The few uses that the test programs have for whole pages, on any system. */
#ifndef TESTS_SUPPORT_PAGES_H
#define TESTS_SUPPORT_PAGES_H

#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#include <windows.h>

/* Inaccessible pages, at `wanted` if that is free; or NULL. */
static inline void *reserve_pages(void *wanted, size_t size)
{
    return VirtualAlloc(wanted, size, MEM_RESERVE, PAGE_NOACCESS);
}

static inline bool open_pages(void *start, size_t size)
{
    return VirtualAlloc(start, size, MEM_COMMIT, PAGE_READWRITE);
}

/* They lose their contents. */
static inline bool close_pages(void *start, size_t size)
{
    return VirtualFree(start, size, MEM_DECOMMIT);
}

static inline void release_pages(void *start, size_t size)
{
    (void)size;
    VirtualFree(start, 0, MEM_RELEASE);
}
#else
#include <sys/mman.h>

static inline void *reserve_pages(void *wanted, size_t size)
{
    void *start = mmap(wanted, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static inline bool open_pages(void *start, size_t size)
{
    return mprotect(start, size, PROT_READ | PROT_WRITE) == 0;
}

static inline bool close_pages(void *start, size_t size)
{
    return mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start;
}

static inline void release_pages(void *start, size_t size)
{
    munmap(start, size);
}
#endif

#endif
