/* The world under fibers, fork and cancellation, with each race forced to go the bad way. */
#include "support/bare_call.h"
#include "support/testing.h"
#include "world/world.h"

#include <semaphore.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define FOR_TSAN(call) call
#else
#define FOR_TSAN(call) NULL
#endif

static sm_index *the_index;
static sm_world *world;
static sem_t ready, go_on;
static atomic_bool finished;

static void set_up(void)
{
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    ASSERT_OK(sm_world_create(NULL, &world, &last_error));
    sem_init(&ready, 0, 0);
    sem_init(&go_on, 0, 0);
    alarm(30);
}

static pthread_t start(void *(*body)(void *), void *data)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, body, data) == 0);
    return thread;
}

static void attach(uintptr_t number)
{
    EXPECT(sm_world_attach(world, (void *)number, NULL) == SM_OK);
}

static void pause_here(void *unused)
{
    (void)unused;
    sem_post(&ready);
    sem_wait(&go_on);
}

/* The context of each attached thread during one stop, by the number that it was attached with. */
typedef struct census {
    sm_context *contexts[3];
    size_t count;
} census;

static void note_thread(sm_context *context, void *number, void *data)
{
    census *seen = data;
    ASSERT_OK(sm_scan_context(the_index, context, NULL, NULL, &last_error));
    seen->contexts[(uintptr_t)number] = context;
    seen->count++;
}

static void take_census(void *seen)
{
    *(census *)seen = (census){0};
    EXPECT(sm_world_each_thread(world, note_thread, seen, NULL) == SM_OK);
}

static census stop_and_count(void)
{
    census seen;
    sm_world_stop(world, take_census, &seen);
    return seen;
}

typedef struct coroutine {
    ucontext_t registers;
    void *for_tsan; /* ThreadSanitizer keeps a call stack for each, and must be told of a switch. */
} coroutine;

static coroutine fiber, schedulers[2];
static char fiber_stack[1 << 18];

static bool is_on_fiber(const sm_context *context)
{
    return (uintptr_t)context - (uintptr_t)fiber_stack < sizeof fiber_stack;
}

static void switch_to(coroutine *to, coroutine *from)
{
    from->for_tsan = FOR_TSAN(__tsan_get_current_fiber());
    if (to->for_tsan)
        (void)FOR_TSAN(__tsan_switch_to_fiber(to->for_tsan, 0));
    swapcontext(&from->registers, &to->registers);
}

static void (*fiber_body)(void);

static void start_fiber(void)
{
    fiber_body();
    switch_to(&schedulers[1], &fiber);
}

static void make_fiber(void (*body)(void))
{
    fiber_body = body;
    fiber.for_tsan = FOR_TSAN(__tsan_create_fiber(0));
    getcontext(&fiber.registers);
    fiber.registers.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
    makecontext(&fiber.registers, start_fiber, 0);
}

static void *schedule(void *number)
{
    attach((uintptr_t)number);
    switch_to(&fiber, &schedulers[(uintptr_t)number]);
    sem_post(&ready);
    for (; !finished; sched_yield())
        sm_world_poll(world);
    return NULL;
}

static void suspend(sm_context *context, void *unused)
{
    (void)context, (void)unused;
    switch_to(&schedulers[0], &fiber);
}

static void yield(void *unused)
{
    sm_park(suspend, unused);
}

static bool yields_in_callback;

static void yield_then_wait(void *unused)
{
    if (yields_in_callback)
        sm_world_unblock(world, yield, unused);
    else
        yield(unused);
    pause_here(unused);
}

static void block_and_yield(void)
{
    sm_world_block(world, yield_then_wait, NULL);
}

START_TEST(a_block_goes_with_its_fiber_to_another_thread)
{
    yields_in_callback = _i;
    make_fiber(block_and_yield);
    pthread_t first = start(schedule, (void *)0);
    sem_wait(&ready);
    census seen = stop_and_count();
    ck_assert(seen.count == 1 && !is_on_fiber(seen.contexts[0]));

    pthread_t second = start(schedule, (void *)1);
    sem_wait(&ready);
    seen = stop_and_count();
    ck_assert(seen.count == 2 && !is_on_fiber(seen.contexts[0]) && is_on_fiber(seen.contexts[1]));

    sem_post(&go_on);
    sem_wait(&ready);
    seen = stop_and_count();
    ck_assert(seen.count == 2 && !is_on_fiber(seen.contexts[0]) && !is_on_fiber(seen.contexts[1]));
    finished = true;
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}
END_TEST

static void switch_away(void *unused)
{
    suspend(NULL, unused);
}

static void block_and_switch(void)
{
    sm_world_block(world, switch_away, NULL);
}

START_TEST(a_block_that_ends_on_another_thread_frees_the_first)
{
    make_fiber(block_and_switch);
    pthread_t threads[2];
    for (uintptr_t i = 0; i < 2; i++) {
        threads[i] = start(schedule, (void *)i);
        sem_wait(&ready);
    }
    census seen = stop_and_count();
    ck_assert(seen.count == 2 && !is_on_fiber(seen.contexts[0]) && !is_on_fiber(seen.contexts[1]));
    finished = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}
END_TEST

static void pause_parked(sm_context *context, void *unused)
{
    (void)context;
    pause_here(unused);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void poll_inside(void *unused)
{
    sm_world_block(world, do_nothing, unused);
}

static void pause_three_ways(void *unused)
{
    pause_here(unused);
    sm_park(pause_parked, unused);
    sm_world_unblock(world, poll_inside, unused);
    pause_here(unused);
}

static void *block_in(void *fn)
{
    attach(0);
    sm_world_block(world, (void (*)(void *))fn, NULL);
    return NULL;
}

START_TEST(a_blocked_thread_keeps_its_context_across_parks_and_callbacks)
{
    pthread_t thread = start(block_in, pause_three_ways);
    sm_context *contexts[3];
    for (int i = 0; i < 3; i++) {
        sem_wait(&ready);
        contexts[i] = stop_and_count().contexts[0];
        sem_post(&go_on);
    }
    ck_assert(contexts[0] && contexts[1] == contexts[0] && contexts[2] == contexts[0]);
    pthread_join(thread, NULL);
}
END_TEST

static void scan_to_the_end(void *frames)
{
    ASSERT_OK(sm_scan(the_index, NULL, NULL, &last_error));
    ++*(int *)frames;
}

static int scans;

static void run_scan_unblocked(void)
{
    sm_world_unblock(world, scan_to_the_end, &scans);
}

static void run_fiber(void *unused)
{
    (void)unused;
    make_fiber(run_scan_unblocked);
    switch_to(&fiber, &schedulers[1]);
}

static void block_under_a_bare_frame(void *unused)
{
    sm_world_block(world, run_fiber, unused);
}

/* The scheduler's own stack cannot be walked, so the scan passes only if it ends with the fiber. */
START_TEST(a_fiber_is_not_joined_to_its_blocked_scheduler)
{
    attach(0);
    bare_call(block_under_a_bare_frame, NULL);
    ck_assert_int_eq(scans, 1);
}
END_TEST

enum {
    ASKERS = 6
};
static uintptr_t served[ASKERS], served_count;

static void note_turn(void *number)
{
    served[served_count++] = (uintptr_t)number;
}

static void *queue_up(void *number)
{
    sm_world_stop(world, note_turn, number);
    return NULL;
}

static uint64_t asker_count(void)
{
    SM_HOLD(&world->lock);
    return world->asker_count;
}

static void start_askers(void *threads)
{
    for (uintptr_t i = 0; i < ASKERS; i++) {
        uint64_t before = asker_count();
        ((pthread_t *)threads)[i] = start(queue_up, (void *)i);
        while (asker_count() == before)
            sched_yield();
    }
}

static void join_askers(void *threads)
{
    for (int i = 0; i < ASKERS; i++)
        pthread_join(((pthread_t *)threads)[i], NULL);
}

START_TEST(stops_are_served_in_order_and_after_the_last_has_returned)
{
    attach(0);
    for (int round = 0; round < 50; round++) {
        pthread_t threads[ASKERS];
        served_count = 0;
        sm_world_stop(world, start_askers, threads);
        EXPECT(served_count == 0);
        sm_world_block(world, join_askers, threads);
        for (uintptr_t i = 0; i < ASKERS; i++)
            EXPECT(served[i] == i);
    }
}
END_TEST

static void *poll_until_finished(void *number)
{
    attach((uintptr_t)number);
    sem_post(&ready);
    for (; !finished; sched_yield())
        sm_world_poll(world);
    return NULL;
}

static void *hold_a_stop(void *unused)
{
    sm_world_stop(world, pause_here, unused);
    return NULL;
}

static void fork_here(void *child)
{
    if ((*(pid_t *)child = fork()) == 0)
        alarm(10);
}

static void fork_in_own_stop(void *child)
{
    fork_here(child);
    census seen;
    take_census(&seen);
    if (*(pid_t *)child == 0 && seen.count != 1)
        _exit(2);
}

static void fork_in_another_stop(void *child)
{
    pthread_t stopper = start(hold_a_stop, NULL);
    sem_wait(&ready);
    fork_here(child);
    if (*(pid_t *)child == 0)
        return;
    sem_post(&go_on);
    pthread_join(stopper, NULL);
}

START_TEST(a_forked_child_has_one_thread_and_can_stop)
{
    attach(0);
    pthread_t other = start(poll_until_finished, (void *)1);
    sem_wait(&ready);
    pid_t child;
    if (_i == 0)
        fork_here(&child);
    else if (_i == 1)
        sm_world_stop(world, fork_in_own_stop, &child);
    else
        sm_world_block(world, fork_in_another_stop, &child);
    if (child == 0) {
        census seen = stop_and_count();
        _exit(seen.count != 1 || !seen.contexts[0] || *world->flag);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    ck_assert_uint_eq(stop_and_count().count, 2);
    finished = true;
    pthread_join(other, NULL);
}
END_TEST

static void exit_thread(void *unused)
{
    pthread_exit(unused);
}

static void exit_under_a_bare_frame(void *unused)
{
    bare_call(exit_thread, unused);
}

static void *exit_in_stop(void *fn)
{
    attach(0);
    sm_world_stop(world, (void (*)(void *))fn, NULL);
    return fn;
}

START_TEST(a_thread_that_exits_inside_its_stop_ends_it)
{
    pthread_join(start(exit_in_stop, _i ? exit_under_a_bare_frame : exit_thread), NULL);
    ck_assert_uint_eq(stop_and_count().count, 0);
}
END_TEST

/* Another library's destructor, which runs before the world's and reuses the stack. */
static void check_not_parked(void *unused)
{
    (void)unused;
    finished = !sm_current_mutator(world)->parked;
}

static pthread_key_t earlier_key;

static void *exit_while_blocked(void *unused)
{
    pthread_setspecific(earlier_key, &earlier_key);
    block_in(exit_under_a_bare_frame);
    return unused;
}

START_TEST(a_stack_is_not_listed_once_its_thread_has_left_it)
{
    sm_world_destroy(world);
    EXPECT(pthread_key_create(&earlier_key, check_not_parked) == 0);
    ASSERT_OK(sm_world_create(NULL, &world, &last_error));
    pthread_join(start(exit_while_blocked, NULL), NULL);
    ck_assert(finished);
}
END_TEST

static void pause_then_exit(void *unused)
{
    pause_here(unused);
    exit_under_a_bare_frame(unused);
}

static void block_and_exit(void)
{
    sm_world_block(world, pause_then_exit, NULL);
}

static unsigned held_up(void)
{
    SM_HOLD(&world->lock);
    return world->held_up;
}

static void let_thread_exit(void *seen)
{
    sem_post(&go_on);
    for (int waited = 0; !held_up() && waited < 5000; waited++)
        usleep(1000);
    take_census(seen);
}

/* On a fiber and under a bare frame, nothing unparks it before it is removed. */
START_TEST(a_thread_that_exits_parked_waits_for_the_stop_to_end)
{
    make_fiber(block_and_exit);
    fiber.for_tsan = NULL; /* ThreadSanitizer aborts if a thread exits on a fiber that it knows. */
    pthread_t thread = start(schedule, (void *)0);
    sem_wait(&ready);
    census seen;
    sm_world_stop(world, let_thread_exit, &seen);
    ck_assert_uint_eq(seen.count, 1);
    pthread_join(thread, NULL);
    ck_assert_uint_eq(stop_and_count().count, 0);
}
END_TEST

TEST_FILE("world")
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_loop_test(tests, a_block_goes_with_its_fiber_to_another_thread, 0, 2);
    tcase_add_test(tests, a_block_that_ends_on_another_thread_frees_the_first);
    tcase_add_test(tests, a_blocked_thread_keeps_its_context_across_parks_and_callbacks);
    tcase_add_test(tests, a_fiber_is_not_joined_to_its_blocked_scheduler);
    tcase_add_test(tests, stops_are_served_in_order_and_after_the_last_has_returned);
    tcase_add_loop_test(tests, a_forked_child_has_one_thread_and_can_stop, 0, 3);
    tcase_add_loop_test(tests, a_thread_that_exits_inside_its_stop_ends_it, 0, 2);
    tcase_add_test(tests, a_stack_is_not_listed_once_its_thread_has_left_it);
    tcase_add_test(tests, a_thread_that_exits_parked_waits_for_the_stop_to_end);
}
