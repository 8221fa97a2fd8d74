/* For LD_PRELOAD. Allocation number FAIL_AT fails, and the program says how many it asked for. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static long attempts, fail_at;

static bool permit(void)
{
    if (++attempts != fail_at)
        return true;
    errno = ENOMEM;
    return false;
}

void *malloc(size_t size)
{
    return permit() ? __libc_malloc(size) : NULL;
}

void *calloc(size_t count, size_t size)
{
    return permit() ? __libc_calloc(count, size) : NULL;
}

void *realloc(void *old, size_t size)
{
    return permit() ? __libc_realloc(old, size) : NULL;
}

__attribute__((constructor)) static void start(void)
{
    const char *number = getenv("FAIL_AT");
    attempts = 0;
    fail_at = number ? strtol(number, NULL, 10) : 0;
}

__attribute__((destructor)) static void report(void)
{
    if (!fail_at)
        fprintf(stderr, "%ld\n", attempts);
}
