#include "os/thread.h"

#include "arch/native.h"

/* glibc exports these, but declares only their struct. */
SM_IMPORTED void _pthread_cleanup_push(sm_exit_hook *hook, void (*run)(void *data), void *data);
SM_IMPORTED void _pthread_cleanup_pop(sm_exit_hook *hook, int execute);

static SM_THREAD_LOCAL struct {
    void *low;
    size_t size;
    bool was_asked;
} thread_stack;

bool sm_is_on_thread_stack(const void *address)
{
    pthread_attr_t attributes;
    if (!thread_stack.was_asked && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &thread_stack.low, &thread_stack.size);
        pthread_attr_destroy(&attributes);
    }
    thread_stack.was_asked = true;
    return (uintptr_t)address - (uintptr_t)thread_stack.low < thread_stack.size;
}

static void never_called(void)
{
}

/* The C library does not export its trampoline, but it will put the address in a context. */
uint64_t sm_context_end_address(void)
{
    _Alignas(16) char stack[512];
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, never_called, 0);
    return sm_native_first_return(&context);
}

void sm_exit_hook_set(sm_exit_hook *hook, void (*run)(void *data), void *data)
{
    _pthread_cleanup_push(hook, run, data);
}

void sm_exit_hook_unset(sm_exit_hook *hook)
{
    _pthread_cleanup_pop(hook, 0);
}
