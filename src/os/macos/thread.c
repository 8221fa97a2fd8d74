#include "os/thread.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct __darwin_pthread_handler_rec clean_up;

_Static_assert(sizeof(sm_exit_hook) >= sizeof(clean_up), "a hook is too small");

/* A thread-local variable would allocate on its first use. */
static pthread_key_t pointer_key;

/* An exiting thread clears each key in turn, and a world's destructor still needs this one. */
static void keep_pointer(void *pointer)
{
    pthread_setspecific(pointer_key, pointer);
}

static void make_key(void)
{
    pthread_key_create(&pointer_key, keep_pointer);
}

static pthread_key_t own_key(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    return pointer_key;
}

void *sm_thread_pointer(void)
{
    return pthread_getspecific(own_key());
}

void sm_set_thread_pointer(void *pointer)
{
    pthread_setspecific(own_key(), pointer);
}

/* A fiber may be on another thread at its next call, so no caller may keep the thread's handle. */
__attribute__((noinline)) sm_span sm_thread_stack(void)
{
    size_t size = pthread_get_stacksize_np(pthread_self());
    return (sm_span){(uintptr_t)pthread_get_stackaddr_np(pthread_self()) - size, size};
}

bool sm_is_on_thread_stack(const void *address)
{
    sm_span stack = sm_thread_stack();
    return sm_span_has(stack, (uintptr_t)address);
}

uint64_t sm_context_end_address(void)
{
    return 0;
}

/* As the macros pthread_cleanup_push() and pthread_cleanup_pop() do. */
__attribute__((noinline)) void sm_exit_hook_set(sm_exit_hook *hook, void (*run)(void *data),
                                                void *data)
{
    pthread_t self = pthread_self();
    *(clean_up *)hook = (clean_up){run, data, self->__cleanup_stack};
    self->__cleanup_stack = (clean_up *)hook;
}

__attribute__((noinline)) void sm_exit_hook_unset(sm_exit_hook *hook)
{
    pthread_self()->__cleanup_stack = ((clean_up *)hook)->__next;
}

const char *sm_read_environment(const char *name)
{
    return issetugid() ? NULL : getenv(name);
}
