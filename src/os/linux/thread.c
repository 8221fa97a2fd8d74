#include "os/thread.h"

#include "os/linux/libc.h"

static SM_THREAD_LOCAL struct {
    void *pointer;
    sm_span stack;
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

bool sm_is_on_thread_stack(const void *address)
{
    pthread_attr_t attributes;
    if (!this_thread.knows_stack && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
        this_thread.stack = sm_libc_whole_stack((sm_span){(uintptr_t)low, size});
    }
    this_thread.knows_stack = true;
    return (uintptr_t)address - this_thread.stack.start < this_thread.stack.size;
}

void sm_exit_hook_set(sm_exit_hook *hook, void (*run)(void *data), void *data)
{
    _pthread_cleanup_push((void *)hook, run, data);
}

void sm_exit_hook_unset(sm_exit_hook *hook)
{
    _pthread_cleanup_pop((void *)hook, 0);
}
