/* libpthread, on glibc's. A thread starts and exits as in Apple's published source. */
#include "host.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define STACK_SIZE (8 << 20) /* The host's default. */

typedef struct thread {
    struct _opaque_pthread_t shown;
    long host;
    void *(*run)(void *), *data, *result, *top;
    jmp_buf end;
} thread;

static thread first_thread;
static _Thread_local thread *own_thread;

/* These have no unwind data. */
void thread_start(thread *made);
#ifdef __x86_64__
#define START(name)                                                                          \
    __asm__(".globl " name "\n" name ": push $0\npush %rbp\nmov %rsp, %rbp\nsub $24, %rsp\n" \
            "call __pthread_start\nud2")
#else
#define START(name)                                                              \
    __asm__(".p2align 2\n.globl " name "\n" name ": stp xzr, xzr, [sp, #-16]!\n" \
            "bl __pthread_start\nbrk #1")
#endif
START("_start_wqthread");
START("_thread_start");

void _pthread_start(thread *made)
{
    pthread_exit(made->run(made->data));
}

/* It does not unwind. */
void pthread_exit(void *result)
{
    thread *self = own_thread;
    for (struct __darwin_pthread_handler_rec *hook; (hook = self->shown.__cleanup_stack);) {
        hook->__routine(hook->__arg);
        self->shown.__cleanup_stack = hook->__next;
    }
    self->result = result;
    _longjmp(self->end, 1);
}

static void *run_thread(thread *made)
{
    HOST(void, guest_start_thread)();
    own_thread = made;
    made->top = __builtin_frame_address(0);
    if (!_setjmp(made->end))
        thread_start(made);
    return made->result;
}

static __attribute__((constructor)) void start_first_thread(void)
{
    extern void *host___libc_stack_end;
    own_thread = &first_thread;
    first_thread.top = host___libc_stack_end;
}

int pthread_create(pthread_t *out, const pthread_attr_t *unused, void *(*run)(void *), void *data)
{
    thread *made = calloc(1, sizeof *made);
    made->run = run;
    made->data = data;
    *out = &made->shown;
    return HOST(int, pthread_create)(&made->host, NULL, run_thread, made);
}

int pthread_join(pthread_t one, void **result)
{
    int status = HOST(int, pthread_join)(((thread *)one)->host, result);
    free(one);
    return status;
}

pthread_t pthread_self(void)
{
    return &own_thread->shown;
}

int pthread_equal(pthread_t a, pthread_t b)
{
    return a == b;
}

void *pthread_get_stackaddr_np(pthread_t one)
{
    return ((thread *)one)->top;
}

size_t pthread_get_stacksize_np(pthread_t one)
{
    return STACK_SIZE - (1 << 16);
}

int pthread_setcancelstate(int state, int *old)
{
    return 0;
}

int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    return HOST(int, __register_atfork)(before, in_parent, in_child, NULL);
}

int pthread_key_create(pthread_key_t *key, void (*destroy)(void *))
{
    *key = 0;
    return HOST(int, pthread_key_create)(key, destroy);
}

int pthread_key_delete(pthread_key_t key)
{
    return HOST(int, pthread_key_delete)(key);
}

void *pthread_getspecific(pthread_key_t key)
{
    return HOST(void *, pthread_getspecific)(key);
}

int pthread_setspecific(pthread_key_t key, const void *value)
{
    return HOST(int, pthread_setspecific)(key, value);
}

/* Each of Apple's objects has a signature, and then zeroes in which glibc's fits. */
#define ON_OPAQUE_PART(name, type)                          \
    int pthread_##name(pthread_##type##_t *object)          \
    {                                                       \
        return HOST(int, pthread_##name)(object->__opaque); \
    }
ON_OPAQUE_PART(mutex_lock, mutex)
ON_OPAQUE_PART(mutex_unlock, mutex)
ON_OPAQUE_PART(mutex_destroy, mutex)
ON_OPAQUE_PART(rwlock_rdlock, rwlock)
ON_OPAQUE_PART(rwlock_wrlock, rwlock)
ON_OPAQUE_PART(rwlock_unlock, rwlock)

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *unused)
{
    memset(mutex, 0, sizeof *mutex);
    return 0;
}

int pthread_once(pthread_once_t *once, void (*run)(void))
{
    return HOST(int, pthread_once)(once->__opaque, run);
}

/* glibc's needs all of it. */
int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *unused)
{
    return HOST(int, pthread_cond_init)(condition, NULL);
}

int pthread_cond_destroy(pthread_cond_t *condition)
{
    return HOST(int, pthread_cond_destroy)(condition);
}

int pthread_cond_signal(pthread_cond_t *condition)
{
    return HOST(int, pthread_cond_signal)(condition);
}

int pthread_cond_broadcast(pthread_cond_t *condition)
{
    return HOST(int, pthread_cond_broadcast)(condition);
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return HOST(int, pthread_cond_wait)(condition, mutex->__opaque);
}
