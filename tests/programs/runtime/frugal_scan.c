/*
 * A new thread's first scan, through frames never seen before. Prints its status, the allocations
 * and locks that it made, and the stack that it used. Any system call kills the thread.
 */
#include "support/collector.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAINTED_WORDS 8192
#define PAINT UINT64_C(0x5a5a5a5a5a5a5a5a)

uint64_t run(void);

static volatile long calls;
static long status = -1, calls_in_scan, stack_used, roots;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

void *malloc(size_t size)
{
    calls++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    calls++;
    return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    calls++;
    return __libc_realloc(old, size);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    calls++;
    while (pthread_mutex_trylock(mutex) != 0)
        sched_yield();
    return 0;
}

static void count_roots(void **const *slots, size_t count, void *data)
{
    (void)slots, (void)data;
    roots += (long)count;
}

/* Of the collections, the fourth has the bridge beneath it. */
static void scan_once(void)
{
    static int collections;
    if (++collections < 4)
        return;
    volatile uint64_t *top = __builtin_frame_address(0);
    for (int i = 32; i < PAINTED_WORDS; i++)
        top[-i] = PAINT;
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        exit(77);

    long before = calls;
    sm_error err;
    status = sm_scan(gc_index, count_roots, NULL, &err);
    calls_in_scan = calls - before;
    for (stack_used = PAINTED_WORDS - 1; top[-stack_used] == PAINT;)
        stack_used--;
    syscall(SYS_exit, 0);
}

static void *mutate(void *unused)
{
    run();
    return unused;
}

int main(void)
{
    gc_start((sm_index_options){0}, true);
    gc_instead = scan_once;
    pthread_t thread;
    pthread_create(&thread, NULL, mutate, NULL);
    pthread_join(thread, NULL);
    printf("%ld %ld %ld %ld\n", status, calls_in_scan, roots, stack_used * 8);
    return 0;
}
