/* A *task* is a fiber. Any of a few threads takes it from a queue, and runs it until it yields. */
#include "runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <ucontext.h>
#include <unistd.h>

#define THREADS 3
#define STACK_BYTES (512 << 10)

typedef struct task {
    void (*body)(void *data);
    void *data;
    bool is_done;
    sm_fiber *fiber;
    ucontext_t own, *scheduler;
    STAILQ_ENTRY(task) link;
    char stack[STACK_BYTES];
} task;

static pthread_t threads[THREADS];
static _Thread_local task *current;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;
static STAILQ_HEAD(, task) queue = STAILQ_HEAD_INITIALIZER(queue);
static atomic_size_t unfinished;

static void hand_back(task *stopped)
{
    pthread_mutex_lock(&queue_lock);
    if (stopped->is_done)
        unfinished--;
    else
        STAILQ_INSERT_TAIL(&queue, stopped, link);
    pthread_cond_broadcast(&queue_changed);
    pthread_mutex_unlock(&queue_lock);
}

/* It gives NULL once all tasks are done. */
static void wait_for_task(void *out)
{
    pthread_mutex_lock(&queue_lock);
    while (STAILQ_EMPTY(&queue) && unfinished)
        pthread_cond_wait(&queue_changed, &queue_lock);
    if ((*(task **)out = STAILQ_FIRST(&queue)))
        STAILQ_REMOVE_HEAD(&queue, link);
    pthread_mutex_unlock(&queue_lock);
}

static void *run_tasks(void *unused)
{
    sm_error err;
    rt_require(sm_world_attach(rt_world, unused, &err), &err);
    ucontext_t scheduler;
    for (;;) {
        /* Collections go ahead while this thread waits. */
        sm_world_block(rt_world, wait_for_task, &current);
        if (!current)
            return NULL;
        rt_count.migrations += current->scheduler && current->scheduler != &scheduler;
        current->scheduler = &scheduler;
        swapcontext(&scheduler, &current->own);

        bool is_done = current->is_done;
        hand_back(current);
        if (is_done) {
            sm_fiber_remove(current->fiber);
            free(current);
        }
    }
}

static void start_task(void)
{
    task *self = current;
    self->body(self->data);
    self->is_done = true;
    setcontext(self->scheduler);
}

void rt_spawn(void (*body)(void *data), void *data)
{
    task *made = calloc(1, sizeof *made);
    if (!made || getcontext(&made->own) != 0)
        rt_die("cannot make a task");
    made->body = body;
    made->data = data;
    made->own.uc_stack = (stack_t){.ss_sp = made->stack, .ss_size = sizeof made->stack};
    makecontext(&made->own, start_task, 0);

    sm_error err;
    rt_require(sm_fiber_add(rt_world, made, &made->fiber, &err), &err);
    unfinished++;
    hand_back(made);
}

static void switch_to_scheduler(sm_context *context, void *data)
{
    (void)context;
    task *self = data;
    swapcontext(&self->own, self->scheduler);
}

/* Until this returns, perhaps on another thread, the world scans the task's stack by itself. */
void rt_yield(void)
{
    sm_fiber_park(current->fiber, switch_to_scheduler, current);
}

static void sleep_blocked(void *microseconds)
{
    usleep((useconds_t)(*(uint64_t *)microseconds));
}

void rt_sleep(uint64_t microseconds)
{
    sm_world_block(rt_world, sleep_blocked, &microseconds);
}

/* Compiled code calls this only when it finds `rt_stop_wanted` set. */
void rt_poll(void)
{
    rt_count.polls++;
    sm_world_poll(rt_world);
}

void rt_start_threads(void)
{
    for (size_t i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, run_tasks, NULL) != 0)
            rt_die("cannot start a thread");
    }
}

bool rt_has_tasks(void)
{
    return unfinished;
}

void rt_join_threads(void)
{
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
