#include "support/allocations.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

_Thread_local allocations allocated;

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(malloc);
WRAPPED(calloc);
WRAPPED(realloc);
WRAPPED(posix_memalign);
WRAPPED(free);

static bool permit(bool is_new)
{
    if (++allocated.attempts == allocated.fail_at)
        return false;
    allocated.live += is_new;
    return true;
}

void *__wrap_malloc(size_t size)
{
    return permit(true) ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return permit(true) ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *old, size_t size)
{
    return permit(!old) ? __real_realloc(old, size) : NULL;
}

int __wrap_posix_memalign(void **out, size_t alignment, size_t size)
{
    return permit(true) ? __real_posix_memalign(out, alignment, size) : ENOMEM;
}

void __wrap_free(void *memory)
{
    allocated.live -= memory != NULL;
    __real_free(memory);
}
