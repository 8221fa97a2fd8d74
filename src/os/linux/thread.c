#include "os/thread.h"

#include "os/linux/libc.h"
#include "os/memory.h"

#include <errno.h>

static SM_THREAD_LOCAL struct {
    void *pointer;
    sm_span stack;
    sm_span doubtful; /* What lies above this is the stack, and what lies below is not. */
    bool knows_stack;
} this_thread;

/* A fiber may be on another thread at its next call, so no caller may keep the variable's address.
 */
__attribute__((noinline)) void *sm_thread_pointer(void)
{
    return this_thread.pointer;
}

__attribute__((noinline)) void sm_set_thread_pointer(void *pointer)
{
    this_thread.pointer = pointer;
}

__attribute__((noinline)) sm_span sm_thread_stack(void)
{
    pthread_attr_t attributes;
    if (!this_thread.knows_stack && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
        this_thread.stack = sm_libc_whole_stack((sm_span){(uintptr_t)low, size});
        this_thread.doubtful = this_thread.stack;
    }
    this_thread.knows_stack = true;
    return this_thread.stack;
}

/*
 * Without a limit on its size, the first thread's stack may "grow to" where the heap now is. But
 * the kernel keeps a gap below a stack, so an address is on it if all from there to its end is
 * mapped.
 */
__attribute__((noinline)) bool sm_is_on_thread_stack(const void *address)
{
    sm_span stack = sm_thread_stack(), *doubtful = &this_thread.doubtful;
    uint64_t place = (uintptr_t)address, end = sm_span_end(stack);
    uint64_t page = place & ~(uint64_t)(SM_SMALLEST_PAGE - 1);
    if (sm_span_has(*doubtful, place)) {
        uint64_t sure = doubtful->start + doubtful->size;
        int error = errno;
        *doubtful =
            sm_is_mapped(place, end)
                ? (sm_span){doubtful->start, sm_max(page, doubtful->start) - doubtful->start}
                : (sm_span){place + 1, sure - place - 1};
        errno = error;
    }
    return place >= doubtful->start + doubtful->size && place < end;
}

void sm_exit_hook_set(sm_exit_hook *hook, void (*run)(void *data), void *data)
{
    _pthread_cleanup_push((void *)hook, run, data);
}

void sm_exit_hook_unset(sm_exit_hook *hook)
{
    _pthread_cleanup_pop((void *)hook, 0);
}

const char *sm_read_environment(const char *name)
{
    return secure_getenv(name);
}
