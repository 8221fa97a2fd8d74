/*
 * A world's fibers among threads. Each fiber is a thread's own stack that parks, which needs no
 * switch, so that ThreadSanitizer can follow. A link then leads from it to a stack with roots.
 */
#include "arch/native.h"
#include "support/fake_stack.h"
#include "world/world.h"

#include <unistd.h>

#define THREADS 4
#define IDLE_FIBERS 300
#define COLLECTIONS 60
#define DEPTH 30

static sm_index *the_index;
static sm_module *module;
static sm_world *world;
static fake_program program;
static atomic_bool finished;

static void count_roots(void **const *slots, size_t count, void *total)
{
    (void)slots;
    *(size_t *)total += count;
}

static size_t roots_of(const fake_stack *stack)
{
    size_t count = 0;
    EXPECT(sm_scan_context(the_index, stack->context, count_roots, &count, NULL) == SM_OK);
    return count;
}

static void give_way(void *unused)
{
    (void)unused;
    sched_yield();
}

static void wait_parked(sm_context *context, void *unused)
{
    (void)context;
    sm_world_block(world, give_way, unused);
}

static pthread_barrier_t ready;

static void park_again_and_again(void *unused)
{
    sm_fiber *self, *passing;
    EXPECT(sm_world_attach(world, NULL, NULL) == SM_OK);
    EXPECT(sm_fiber_add(world, NULL, &self, NULL) == SM_OK);
    pthread_barrier_wait(&ready);
    while (!finished) {
        EXPECT(sm_fiber_add(world, NULL, &passing, NULL) == SM_OK);
        sm_fiber_park(self, wait_parked, unused);
        sm_fiber_park(passing, wait_parked, unused);
        sm_fiber_remove(passing);
        sm_world_poll(world);
    }
    sm_fiber_remove(self);
    sm_world_detach(world);
}

static void *mutate(void *stack)
{
    sm_reenter(((fake_stack *)stack)->context, park_again_and_again, NULL);
    return NULL;
}

/* It is not attached, so its changes must wait for each stop to end. */
static void *add_and_remove(void *unused)
{
    for (sm_fiber *fiber; !finished; sm_fiber_remove(fiber))
        EXPECT(sm_fiber_add(world, NULL, &fiber, NULL) == SM_OK);
    return unused;
}

typedef struct collector {
    sm_shared_scan *shared;
    uint32_t flags;
    size_t visited;
} collector;

static void *take_part(void *data)
{
    collector *self = data;
    sm_scan_options options = {
        .size = sizeof options, .flags = self->flags, .stays_young = is_never_young};
    EXPECT(sm_world_scan_with(world, the_index, self->shared, &options, count_roots, &self->visited,
                              NULL) == SM_OK);
    return NULL;
}

static void scan_in_parallel(void *data)
{
    collector *first = data;
    sm_shared_scan shared = {0};
    first->shared = &shared;
    collector second = *first;
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, take_part, &second) == 0);
    take_part(first);
    pthread_join(thread, NULL);
    first->visited += second.visited;
    first->shared = NULL;
}

static size_t collect(uint32_t flags)
{
    collector job = {.flags = flags};
    sm_world_stop(world, scan_in_parallel, &job);
    return job.visited;
}

static void set_up(void)
{
    fake_program_init(&program, 0, 10); /* This one has derived pointers. */
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    ASSERT_OK(add_fake_code(the_index, &program.code, &module));
    ASSERT_OK(sm_world_create(NULL, &world, &last_error));
    alarm(100);
}

static void tear_down(void)
{
    sm_world_destroy(world);
    sm_index_destroy(the_index);
    fake_program_fini(&program);
}

/* As if it had called sm_fiber_park(). */
static sm_fiber *add_parked(const fake_stack *stack)
{
    sm_fiber *fiber;
    ASSERT_OK(sm_fiber_add(world, NULL, &fiber, &last_error));
    fiber->made_at = stack->context;
    fiber->token_distance = -SM_WORD;
    ((sm_fiber **)stack->context)[-1] = fiber;
    sm_fiber_move(fiber, 0);
    ASSERT_OK(sm_fiber_unmark(fiber, the_index, &last_error));
    return fiber;
}

START_TEST(collectors_share_a_scan_and_see_each_stack_once)
{
    static fake_stack stacks[THREADS + IDLE_FIBERS];
    pthread_t threads[THREADS + 1];
    size_t all = 0, of_threads = 0;
    pthread_barrier_init(&ready, NULL, THREADS + 1);
    for (size_t i = 0; i < SM_COUNT(stacks); i++) {
        fake_stack_init(&stacks[i], &program, i, DEPTH);
        all += roots_of(&stacks[i]);
        if (i < THREADS) {
            of_threads = all;
            EXPECT(pthread_create(&threads[i], NULL, mutate, &stacks[i]) == 0);
        } else {
            add_parked(&stacks[i]);
        }
    }
    EXPECT(pthread_create(&threads[THREADS], NULL, add_and_remove, NULL) == 0);
    pthread_barrier_wait(&ready);
    for (int i = 0; i < COLLECTIONS; i++) {
        size_t minor = collect(SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK);
        ck_assert(i ? minor <= of_threads : minor == all);
        ck_assert_uint_eq(collect(0), all);
    }
    finished = true;
    for (size_t i = 0; i <= THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SM_COUNT(stacks); i++)
        fake_stack_fini(&stacks[i]);
}
END_TEST

static void ask_of_stopped_world(void *expected)
{
    bool holds;
    ASSERT_OK(sm_world_holds_module(world, the_index, module, &holds, &last_error));
    ck_assert(holds == (expected != NULL));
    sm_scan_options options = {.size = sizeof options, .stack_delta = 8};
    ASSERT_FAILS(sm_world_scan_with(world, the_index, NULL, &options, NULL, NULL, &last_error),
                 SM_ERR_ARGUMENT, "sm_fiber_move");
}

START_TEST(an_idle_fiber_is_not_touched_and_still_holds_its_module)
{
    fake_stack stack;
    fake_stack_init(&stack, &program, 1, DEPTH);
    sm_fiber *fiber = add_parked(&stack);
    size_t all = roots_of(&stack);
    ck_assert_uint_eq(collect(SM_SCAN_LEAVE_MARKS), all);
    sm_world_stop(world, ask_of_stopped_world, module);

    sm_index *own = the_index;
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &program.code, NULL));
    ck_assert_uint_eq(collect(SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK), all);
    sm_index_destroy(the_index);
    the_index = own;

    fake_stack_fini(&stack);
    ck_assert_uint_eq(collect(SM_SCAN_STOP_AT_MARK), 0);
    sm_fiber_remove(fiber);
    sm_world_stop(world, ask_of_stopped_world, NULL);
    bool holds;
    ASSERT_FAILS(sm_world_holds_module(world, the_index, module, &holds, &last_error),
                 SM_ERR_ARGUMENT, "sm_world_stop");
    ck_assert(holds);
}
END_TEST

typedef struct passes {
    size_t visited[2];
    sm_status first_status;
    sm_derived_buffer *first_buffer;
} passes;

static void scan_twice(void *data)
{
    passes *both = data;
    sm_scan_options options = {.size = sizeof options,
                               .deferred = both->first_buffer,
                               .flags = SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK,
                               .stays_young = is_never_young};
    both->first_status =
        sm_world_scan_with(world, the_index, NULL, &options, count_roots, both->visited, NULL);
    if (both->first_status == SM_OK)
        ASSERT_OK(sm_world_scan_with(world, the_index, NULL, &options, count_roots,
                                     both->visited + 1, &last_error));
}

/* Enough for several batches of stacks. Returns how many roots they have. */
static size_t add_many(fake_stack *stacks, size_t count)
{
    size_t all = 0;
    for (size_t i = 0; i < count; i++) {
        fake_stack_init(&stacks[i], &program, i, DEPTH);
        all += roots_of(&stacks[i]);
        add_parked(&stacks[i]);
    }
    return all;
}

static void free_many(fake_stack *stacks, size_t count)
{
    while (count--)
        fake_stack_fini(&stacks[count]);
}

START_TEST(a_second_pass_in_one_stop_skips_nothing)
{
    static fake_stack stacks[3];
    size_t all = add_many(stacks, SM_COUNT(stacks));
    passes both = {0};
    sm_world_stop(world, scan_twice, &both);
    ck_assert(both.visited[0] == all && both.visited[1] == all);
    ck_assert_uint_eq(collect(SM_SCAN_STOP_AT_MARK), 0);
    free_many(stacks, SM_COUNT(stacks));
}
END_TEST

START_TEST(a_world_scan_that_fails_late_leaves_no_fiber_idle)
{
    static fake_stack stacks[IDLE_FIBERS];
    size_t all = add_many(stacks, IDLE_FIBERS);
    sm_derived_buffer buffer = {0};
    for (size_t i = 0; i < IDLE_FIBERS - 10; i++)
        ASSERT_OK(sm_scan_with(the_index, stacks[i].context,
                               &(sm_scan_options){sizeof(sm_scan_options), .deferred = &buffer},
                               NULL, NULL, &last_error));
    ck_assert_uint_gt(buffer.needed, 0);
    buffer =
        (sm_derived_buffer){calloc(buffer.needed, sizeof(sm_derived)), .capacity = buffer.needed};
    passes both = {.first_buffer = &buffer};
    sm_world_stop(world, scan_twice, &both);
    ck_assert_int_eq(both.first_status, SM_ERR_LIMIT);
    ck_assert_uint_gt(both.visited[0], all / 2);
    ck_assert_uint_eq(collect(SM_SCAN_STOP_AT_MARK), all);
    free(buffer.items);
    free_many(stacks, IDLE_FIBERS);
}
END_TEST

START_TEST(whatever_changes_an_idle_fiber_wakes_it)
{
    static fake_stack stacks[3];
    add_many(stacks, SM_COUNT(stacks));
    collect(SM_SCAN_LEAVE_MARKS);
    sm_context *context = stacks[1].context;
    size_t own = roots_of(&stacks[1]), moved = 0;
    ck_assert_uint_eq(collect(SM_SCAN_STOP_AT_MARK), 0);

    sm_cursor cursor;
    sm_frame frame = {0};
    void *slot;
    sm_cursor_init(&cursor, the_index, context);
    while (_i == 0 && !frame.safepoint.base_count)
        ASSERT_OK(sm_cursor_next(&cursor, &frame, &last_error));
    ASSERT_OK(_i == 0 ? sm_cursor_address(&cursor, frame.safepoint.bases, &slot, &last_error)
              : _i == 1
                  ? sm_stack_unmark(the_index, context, NULL, &last_error)
                  : sm_scan_context(the_index, context, move_fake_roots, &moved, &last_error));
    ck_assert_uint_eq(collect(SM_SCAN_STOP_AT_MARK), own);
    ck_assert_uint_eq(collect(SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK), own);
    ck_assert_uint_eq(collect(SM_SCAN_STOP_AT_MARK), 0);
    free_many(stacks, SM_COUNT(stacks));
}
END_TEST

TEST_FILE("fibers")
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, collectors_share_a_scan_and_see_each_stack_once);
    tcase_add_test(tests, an_idle_fiber_is_not_touched_and_still_holds_its_module);
    tcase_add_test(tests, a_second_pass_in_one_stop_skips_nothing);
    tcase_add_test(tests, a_world_scan_that_fails_late_leaves_no_fiber_idle);
    tcase_add_loop_test(tests, whatever_changes_an_idle_fiber_wakes_it, 0, 3);
}
