/*
 * world_scenes SCENE: one way to use threads and fibers, each with managed frames on the stacks in
 * question. It exits with 0 if every root is right, and a scan may refuse.
 */
#include "bridges.h"
#include "support/collector.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))
#define STACK_BYTES (1 << 16)
#define DEPTH 9
#define ROOTS (DEPTH + 1)

uint64_t nest(uint64_t depth, uint64_t (*bottom)(void));

static sm_world *world;
static sm_error err;
static sm_fiber *listed[2];
static sm_context *private_stack;
static ucontext_t scheduler, fibers[2];
static char stacks[2][STACK_BYTES];
static _Atomic uint64_t visited, collections;
static jmp_buf on_error;

static void collect_stopped(void *unused)
{
    gc_begin_collection();
    gc_require(sm_world_scan(world, gc_index, gc_visit, unused, &err), &err);
    if (private_stack)
        gc_require(sm_scan_context(gc_index, private_stack, gc_visit, unused, &err), &err);
    visited = gc_begin_check();
    gc_end_collection();
    collections++;
}

static uint64_t collect(void)
{
    sm_world_stop(world, collect_stopped, NULL);
    return 0;
}

static void *collect_as_thread(void *unused)
{
    collect();
    return unused;
}

static uint64_t poll_while_another_collects(void)
{
    pthread_t thread;
    uint64_t before = collections;
    pthread_create(&thread, NULL, collect_as_thread, NULL);
    while (collections == before)
        sm_world_poll(world);
    pthread_join(thread, NULL);
    return 0;
}

#define HOLD(bottom) CHECK(nest(DEPTH, bottom) == DEPTH * ROOTS / 2)

static void attach(void)
{
    gc_require(sm_world_attach(world, NULL, &err), &err);
}

static void list_fibers(void)
{
    for (int i = 0; i < 2; i++)
        gc_require(sm_fiber_add(world, NULL, &listed[i], &err), &err);
}

static void make_fiber(int number, void (*body)(void), void *stack)
{
    getcontext(&fibers[number]);
    fibers[number].uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    fibers[number].uc_link = &scheduler;
    makecontext(&fibers[number], body, 0);
}

static void resume(void *fiber)
{
    swapcontext(&scheduler, fiber);
}

static void suspend(sm_context *context, void *fiber)
{
    (void)context;
    swapcontext(fiber, &scheduler);
}

static void resume_parked(sm_context *context, void *fiber)
{
    (void)context;
    resume(fiber);
}

static uint64_t yield_listed(void)
{
    sm_fiber_park(listed[0], suspend, fibers);
    return 0;
}

static void hold_and_collect(void)
{
    HOLD(collect);
}

static void hold_and_yield(void)
{
    HOLD(yield_listed);
}

/* A blocked library calls back from a stack of its own. */

static void collect_in_callback(void *unused)
{
    (void)unused;
    hold_and_collect();
}

static void call_back(void)
{
    sm_world_unblock(world, collect_in_callback, NULL);
}

static void run_job(void *stack)
{
    ucontext_t caller;
    make_fiber(1, call_back, stack);
    fibers[1].uc_link = &caller;
    makecontext(&fibers[1], call_back, 0);
    swapcontext(&caller, &fibers[1]);
}

static char *job_stack;

static uint64_t call_library(void)
{
    sm_world_block(world, run_job, job_stack);
    CHECK(visited == 2 * ROOTS);
    return 0;
}

static void hold_and_call_library(void)
{
    HOLD(call_library);
}

static void callback_on_another_stack(void)
{
    char in_an_older_frame[STACK_BYTES];
    attach();
    char *places[] = {stacks[1], in_an_older_frame};
    for (int i = 0; i < 2; i++) {
        job_stack = places[i];
        hold_and_call_library();
    }
    for (int i = 0; i < 2; i++) {
        job_stack = stacks[i];
        make_fiber(0, hold_and_call_library, stacks[!i]);
        resume(fibers);
    }
    job_stack = NULL;
}

/* A blocked scheduler starts a fiber, which unblocks and outlives that block. */

static void yield_in_callback(void *unused)
{
    (void)unused;
    hold_and_yield();
}

static void unblock_and_yield(void)
{
    sm_world_unblock(world, yield_in_callback, NULL);
}

static char *fiber_stack;

static __attribute__((noinline)) void wipe_and_collect(void)
{
    char buffer[4096];
    escape(memset(buffer, 0, sizeof buffer));
    collect();
    CHECK(visited == ROOTS);
}

static void schedule_blocked(void)
{
    make_fiber(0, unblock_and_yield, fiber_stack);
    sm_world_block(world, resume, fibers);
    wipe_and_collect();
    resume(fibers);
    poll_while_another_collects();
}

static void fiber_outlives_block(void)
{
    ucontext_t own;
    attach();
    list_fibers();
    fiber_stack = stacks[0];
    schedule_blocked();
    for (int i = 0; i < 2; i++) {
        fiber_stack = stacks[i];
        make_fiber(1, schedule_blocked, stacks[!i]);
        fibers[1].uc_link = &own;
        makecontext(&fibers[1], schedule_blocked, 0);
        swapcontext(&own, &fibers[1]);
    }
}

/* A runtime raises its errors by longjmp. */

static void raise_error(void *unused)
{
    (void)unused;
    longjmp(on_error, 1);
}

static void raise_in_callback(void *unused)
{
    sm_world_unblock(world, raise_error, unused);
}

static __attribute__((noinline)) void hold_below_dead_frames(void)
{
    volatile char buffer[4096];
    buffer[0] = 0;
    HOLD(poll_while_another_collects);
    CHECK(visited == ROOTS + (uint64_t)buffer[0]);
}

static void jump_out_of_blocks(void)
{
    if (!setjmp(on_error))
        sm_world_block(world, raise_error, NULL);
    hold_below_dead_frames();
    if (!setjmp(on_error))
        sm_world_block(world, raise_in_callback, NULL);
    hold_below_dead_frames();
}

static void longjmp_out_of_block(void)
{
    pthread_t thread;
    attach();
    make_fiber(0, jump_out_of_blocks, stacks[0]);
    resume(fibers);
    jump_out_of_blocks();
    sm_world_detach(world);
    pthread_create(&thread, NULL, collect_as_thread, NULL);
    pthread_join(thread, NULL);
}

/* A runtime lists its own fibers, whose stacks come from a heap that has grown. */

static void suspend_privately(sm_context *context, void *fiber)
{
    private_stack = context;
    suspend(context, fiber);
    private_stack = NULL;
}

static void wait_for_input(void *fiber)
{
    sm_park(suspend_privately, fiber);
}

static uint64_t block_and_yield(void)
{
    sm_world_block(world, wait_for_input, fibers);
    return 0;
}

static void hold_and_block(void)
{
    HOLD(block_and_yield);
}

static void hold_and_poll(void)
{
    HOLD(poll_while_another_collects);
}

static void stacks_from_malloc(void)
{
    static void *volatile kept[22];
    attach();
    collect();
    for (int i = 0; i < 22; i++)
        kept[i] = malloc(STACK_BYTES);
    make_fiber(0, hold_and_block, kept[20]);
    make_fiber(1, hold_and_poll, kept[21]);
    resume(fibers);
    resume(fibers + 1);
    CHECK(visited == 2 * ROOTS);
    resume(fibers);
}

/* The thread's own stack, while the thread is on a fiber. */

static uint64_t do_nothing(void)
{
    return 0;
}

static void dead_frames_on_own_stack(void)
{
    attach();
    make_fiber(0, hold_and_collect, stacks[0]);
    nest(200, do_nothing);
    resume(fibers);
    CHECK(visited == ROOTS);
}

static uint64_t resume_listed(void)
{
    sm_fiber_park(listed[1], resume_parked, fibers);
    CHECK(visited == 2 * ROOTS);
    return 0;
}

static uint64_t resume_plainly(void)
{
    resume(fibers);
    return 0;
}

static uint64_t resume_in_park(void)
{
    sm_park(resume_parked, fibers);
    return 0;
}

#define RESUMER(name, bottom)                       \
    static void name(void)                          \
    {                                               \
        attach();                                   \
        list_fibers();                              \
        make_fiber(0, hold_and_collect, stacks[0]); \
        HOLD(bottom);                               \
    }
RESUMER(own_stack_listed, resume_listed)
RESUMER(own_stack_left, resume_plainly)
RESUMER(own_stack_in_plain_park, resume_in_park)

/* Mistakes with listed fibers. */

static uint64_t yield_in_park(void)
{
    sm_park(suspend, fibers);
    return 0;
}

static void hold_and_park(void)
{
    HOLD(yield_in_park);
}

static void fiber_in_plain_park(void)
{
    attach();
    list_fibers();
    make_fiber(0, hold_and_park, stacks[0]);
    resume(fibers);
    collect();
}

static void collect_parked(sm_context *context, void *unused)
{
    (void)context, (void)unused;
    collect();
    yield_listed();
    collect();
}

static uint64_t park_without_yielding(void)
{
    sm_park(collect_parked, NULL);
    return 0;
}

static void hold_and_look(void)
{
    HOLD(park_without_yielding);
}

static void park_that_is_no_yield(void)
{
    attach();
    list_fibers();
    make_fiber(0, hold_and_look, stacks[0]);
    resume(fibers);
    collect();
    CHECK(visited == ROOTS);
    resume(fibers);
    collect();
}

static void copy_without_move(void)
{
    attach();
    list_fibers();
    for (int i = 0; i < 2; i++) {
        make_fiber(0, hold_and_yield, stacks[0]);
        resume(fibers);
        listed[0] = listed[1];
    }
    collect();
}

static void never_attached(void)
{
    hold_and_collect();
}

static uint64_t yield_and_let_another_collect(void)
{
    return yield_listed() + poll_while_another_collects();
}

static void hold_across_threads(void)
{
    HOLD(yield_and_let_another_collect);
}

static void resumed_unattached(void)
{
    attach();
    list_fibers();
    make_fiber(0, hold_across_threads, stacks[0]);
    resume(fibers);
    sm_world_detach(world);
    resume(fibers);
}

/* Many threads want a stop at once, and go on running afterwards. */

#ifdef __linux__
static pthread_barrier_t start;
static _Atomic int unserved;

static void note_served(void *unused)
{
    (void)unused;
    unserved--;
}

static void *ask_then_poll(void *unused)
{
    attach();
    pthread_barrier_wait(&start);
    sm_world_stop(world, note_served, NULL);
    for (; unserved; sched_yield())
        sm_world_poll(world);
    return unused;
}

static long sleeps_of(int count)
{
    static pthread_t threads[400];
    struct rusage before, after;
    unserved = count;
    pthread_barrier_init(&start, NULL, (unsigned)count);
    getrusage(RUSAGE_SELF, &before);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, ask_then_poll, NULL) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    getrusage(RUSAGE_SELF, &after);
    return after.ru_nvcsw - before.ru_nvcsw;
}

static void many_askers(void)
{
    CHECK(sleeps_of(400) < 30 * 400);
}
#endif

#define SCENE(name) \
    {               \
#name, name \
    }

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    SCENE(callback_on_another_stack),
    SCENE(fiber_outlives_block),
    SCENE(longjmp_out_of_block),
    SCENE(stacks_from_malloc),
    SCENE(dead_frames_on_own_stack),
    SCENE(own_stack_listed),
    SCENE(own_stack_left),
    SCENE(own_stack_in_plain_park),
    SCENE(fiber_in_plain_park),
    SCENE(park_that_is_no_yield),
    SCENE(copy_without_move),
    SCENE(never_attached),
    SCENE(resumed_unattached),
#ifdef __linux__
    SCENE(many_askers),
#endif
};

int main(int argc, char **argv)
{
    alarm(60);
    gc_start((sm_index_options){0}, false);
    gc_require(sm_world_create(NULL, &world, &err), &err);
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(scenes[i].name, argv[1]) == 0)
            return scenes[i].play(), 0;
    }
    return 2;
}
