/* These also run under ThreadSanitizer. */
#include "support/fake_stack.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define THREADS 4

static sm_index *the_index;
static fake_program program;
static atomic_int unfinished;

static void run_threads(void *(*body)(void *), void (*meanwhile)(uint64_t round))
{
    pthread_t threads[THREADS];
    unfinished = THREADS;
    for (uintptr_t i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, body, (void *)i) == 0);
    for (uint64_t round = 0; unfinished || round < 100; round++)
        meanwhile(round);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *scan_stacks(void *number)
{
    for (uint64_t round = 0; round < 150; round++) {
        fake_stack stack;
        size_t visited = 0;
        fake_stack_init(&stack, &program, round * THREADS + (uintptr_t)number, 100);
        for (int i = 0; i < 20; i++)
            EXPECT(sm_scan_context(the_index, stack.context, NULL, NULL, NULL) == SM_OK);
        EXPECT(sm_scan_context(the_index, stack.context, move_fake_roots, &visited, NULL) == SM_OK);
        assert_fake_roots_moved(&stack, 100, visited);
        fake_stack_fini(&stack);
    }
    unfinished--;
    return NULL;
}

/* Sizes vary widely, so the table keeps growing and shrinking under its readers. */
static void replace_a_module(uint64_t round)
{
    static fake_code code;
    static sm_module *module;
    sm_index_remove(the_index, module);
    fake_code_fini(&code);
    for (uint64_t i = 0; i < (round % 4 ? 3 : 2000); i++)
        fake_function(&code, 0x610000100000 + i * 64, 16 * (2 + (uint32_t)(round + i) % 500),
                      RECORDS(STATEPOINT(20, NO_DEOPT)));
    EXPECT(add_fake_code(the_index, &code, &module) == SM_OK);
    EXPECT(sm_index_sync(the_index, NULL) == SM_OK);
}

START_TEST(threads_scan_while_modules_come_and_go)
{
    fake_program_init(&program, 3, 15);
    ASSERT_OK(add_fake_code(the_index, &program.code, NULL));
    run_threads(scan_stacks, replace_a_module);
    fake_program_fini(&program);
}
END_TEST

static void count_roots(void **const *slots, size_t count, void *total)
{
    (void)slots;
    *(size_t *)total += count;
}

static atomic_size_t roots_skipped;

/* Every thread makes the same stacks, so they race to take the same relays. */
static void *mark_stacks(void *unused)
{
    sm_scan_options minor = {.size = sizeof minor,
                             .flags = SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK,
                             .stays_young = is_never_young};
    for (uint64_t seed = 0; seed < 100; seed++) {
        fake_stack stack;
        size_t counts[2] = {0}, visited = 0;
        fake_stack_init(&stack, &program, seed, 400);
        for (size_t i = 0; i < SM_COUNT(counts); i++)
            EXPECT(sm_scan_with(the_index, stack.context, &minor, count_roots, &counts[i], NULL) ==
                   SM_OK);
        roots_skipped += counts[0] - counts[1];
        EXPECT(sm_scan_context(the_index, stack.context, move_fake_roots, &visited, NULL) == SM_OK);
        assert_fake_roots_moved(&stack, 400, visited);
        fake_stack_fini(&stack);
    }
    unfinished--;
    return unused;
}

START_TEST(threads_leave_marks_while_modules_come_and_go)
{
    fake_program_init(&program, 4, 15);
    ASSERT_OK(add_fake_code(the_index, &program.code, NULL));
    run_threads(mark_stacks, replace_a_module);
    ck_assert_uint_gt(roots_skipped, 0);
    fake_program_fini(&program);
}
END_TEST

static sm_world *world;
static uint32_t flag;
/* Plain memory, so that a thread which runs during a stop is a race. */
static uint64_t work_done[THREADS], stops_made;

static void set_up_world(void)
{
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    ASSERT_OK(sm_world_create(&flag, &world, &last_error));
}

static void tear_down_world(void)
{
    sm_world_destroy(world);
    sm_index_destroy(the_index);
}

static void check_stopped(void *data)
{
    (void)data;
    uint64_t before[THREADS];
    memcpy(before, work_done, sizeof before);
    EXPECT(sm_world_scan(world, the_index, NULL, NULL, NULL) == SM_OK);
    sched_yield();
    EXPECT(memcmp(before, work_done, sizeof before) == 0);
    stops_made++;
}

static void work(void *counter)
{
    ++*(uint64_t *)counter;
}

static void call_back(void *counter)
{
    sched_yield();
    sm_world_unblock(world, work, counter);
}

/* It exits without detaching. */
static void *live_briefly(void *counter)
{
    EXPECT(sm_world_attach(world, NULL, NULL) == SM_OK);
    for (int i = 0; i < 10; i++) {
        work(counter);
        sm_world_poll(world);
        sm_world_block(world, call_back, counter);
    }
    sm_world_stop(world, check_stopped, NULL);
    return NULL;
}

static void *start_mutators(void *number)
{
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        EXPECT(pthread_create(&thread, NULL, live_briefly, &work_done[(uintptr_t)number]) == 0);
        pthread_join(thread, NULL);
    }
    unfinished--;
    return NULL;
}

static uint64_t stops_from_outside;

static void stop_from_outside(uint64_t round)
{
    sm_world_stop(world, check_stopped, NULL);
    stops_from_outside = round + 1;
}

START_TEST(threads_start_exit_and_ask_to_stop_at_once)
{
    run_threads(start_mutators, stop_from_outside);
    for (int i = 0; i < THREADS; i++)
        ck_assert_uint_eq(work_done[i], 100 * 20);
    ck_assert_uint_eq(stops_made, THREADS * 100 + stops_from_outside);
}
END_TEST

static sem_t is_blocked;

static void idle_for_ever(void *data)
{
    (void)data;
    sem_post(&is_blocked);
    /* ThreadSanitizer loses track of locks in a thread cancelled inside a blocking call. */
    for (;; sched_yield())
        pthread_testcancel();
}

static void *block_for_ever(void *data)
{
    EXPECT(sm_world_attach(world, data, NULL) == SM_OK);
    sm_world_block(world, idle_for_ever, NULL);
    return NULL;
}

static void add_thread_data(sm_context *context, void *thread_data, void *sum)
{
    EXPECT(sm_scan_context(the_index, context, NULL, NULL, NULL) == SM_OK);
    *(uintptr_t *)sum += (uintptr_t)thread_data;
}

static void sum_thread_data(void *sum)
{
    EXPECT(flag && sm_world_each_thread(world, add_thread_data, sum, NULL) == SM_OK);
}

static void stop_again(void *sum)
{
    sm_world_poll(world);
    sm_world_stop(world, sum_thread_data, sum);
}

START_TEST(a_blocked_thread_delays_no_stop_and_may_be_cancelled)
{
    ASSERT_FAILS(sm_world_scan(world, the_index, NULL, NULL, &last_error), SM_ERR_ARGUMENT,
                 "sm_world_stop");
    ASSERT_OK(sm_world_attach(world, (void *)1, &last_error));
    ASSERT_FAILS(sm_world_attach(world, NULL, &last_error), SM_ERR_ARGUMENT, "already");
    pthread_t thread;
    sem_init(&is_blocked, 0, 0);
    pthread_create(&thread, NULL, block_for_ever, (void *)10);
    sem_wait(&is_blocked);

    uintptr_t sum = 0;
    sm_world_stop(world, stop_again, &sum);
    ck_assert(sum == 11 && flag == 0);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    sm_world_stop(world, sum_thread_data, &sum);
    ck_assert_uint_eq(sum, 12);
}
END_TEST

static void note_context(sm_context *context, void *thread_data, void *out)
{
    (void)thread_data;
    *(uintptr_t *)out = (uintptr_t)context;
}

static void find_context(void *out)
{
    EXPECT(sm_world_each_thread(world, note_context, out, NULL) == SM_OK);
}

static void stop_inside_a_stop(void *unused)
{
    uintptr_t outer = 0, inner = 0, after = 0;
    find_context(&outer);
    sm_world_stop(world, find_context, &inner);
    find_context(&after);
    EXPECT(inner && inner < (uintptr_t)__builtin_frame_address(0) && inner < outer);
    EXPECT(after == outer && !unused);
}

START_TEST(a_nested_stop_covers_the_frames_since_the_first)
{
    ASSERT_OK(sm_world_attach(world, NULL, &last_error));
    sm_world_stop(world, stop_inside_a_stop, NULL);
}
END_TEST

static void detach(void *unused)
{
    (void)unused;
    sm_world_detach(world);
}

START_TEST(a_thread_may_detach_inside_a_region)
{
    ASSERT_OK(sm_world_attach(world, (void *)1, &last_error));
    (_i ? sm_world_stop : sm_world_block)(world, detach, NULL);
    uintptr_t sum = 0;
    sm_world_stop(world, sum_thread_data, &sum);
    ck_assert_uint_eq(sum, 0);
}
END_TEST

TEST_FILE("concurrency")
{
    tcase_add_checked_fixture(tests, set_up_world, tear_down_world);
    tcase_add_test(tests, threads_scan_while_modules_come_and_go);
    tcase_add_test(tests, threads_leave_marks_while_modules_come_and_go);
    tcase_add_test(tests, threads_start_exit_and_ask_to_stop_at_once);
    tcase_add_test(tests, a_nested_stop_covers_the_frames_since_the_first);
    tcase_add_loop_test(tests, a_thread_may_detach_inside_a_region, 0, 2);
    tcase_add_test(tests, a_blocked_thread_delays_no_stop_and_may_be_cancelled);
}
