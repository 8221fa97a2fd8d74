/*
 * Fibers that belong to a world, under minor collections that are each checked by a full scan. Odd
 * ones share one stack, and are copied out of it. It exits with 0 if all is right.
 * With an argument it writes to an idle fiber's frame, or waits for a debugger.
 */
#include "runtime/fibers.h"
#include "support/collector.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))
#define FIBERS 200
#define DEPTH 2
#define ROOTS (DEPTH + 1)
#define PROMOTION_AGE 2

uint64_t nest(uint64_t depth, uint64_t (*bottom)(void));
uint64_t lender(void (*callee)(void **cell));

typedef struct task {
    fiber stack;
    sm_fiber *listed;
    char *copy;
} task;

static sm_world *world;
static sm_error err;
static task tasks[FIBERS], lending, *running;
static char shared_stack[FIBER_STACK_BYTES] __attribute__((aligned(16)));
static uint64_t visited;
static void **lent;

static void collect_stopped(void *is_major)
{
    sm_scan_options options = {.size = sizeof options,
                               .flags = SM_SCAN_LEAVE_MARKS | (is_major ? 0 : SM_SCAN_STOP_AT_MARK),
                               .stays_young = gc_stays_young};
    (is_major ? gc_begin_collection : gc_begin_minor_collection)();
    gc_require(sm_world_scan_with(world, gc_index, NULL, &options, gc_visit, NULL, &err), &err);
    visited = gc_begin_check();
    gc_require(sm_world_scan(world, gc_index, gc_visit, NULL, &err), &err);
    gc_end_collection();
}

/* Returns how many roots it visited. */
static uint64_t collect(bool is_major)
{
    sm_world_stop(world, collect_stopped, is_major ? world : NULL);
    return visited;
}

static void suspend(sm_context *context, void *data)
{
    /* The thread is still on this stack, whose roots must not come twice. */
    if (data == tasks)
        collect(true);
    suspend_fiber(context, &((task *)data)->stack);
}

static uint64_t yield_twice(void)
{
    sm_fiber_park(running->listed, suspend, running);
    sm_fiber_park(running->listed, suspend, running);
    return 100;
}

static uint64_t nest_and_yield(uint64_t unused)
{
    return nest(DEPTH, yield_twice) + unused;
}

static void lend_and_yield(void **cell)
{
    lent = cell;
    sm_fiber_park(running->listed, suspend, running);
}

static uint64_t lend(uint64_t unused)
{
    return lender(lend_and_yield) + unused;
}

static void resume(task *next)
{
    if (next->copy) {
        memcpy(shared_stack, next->copy, sizeof shared_stack);
        sm_fiber_move(next->listed, 0);
    }
    running = next;
    fiber_resume(&next->stack);
    if (next->copy) {
        memcpy(next->copy, shared_stack, sizeof shared_stack);
        sm_fiber_move(next->listed, next->copy - shared_stack);
        memset(shared_stack, 0xdb, sizeof shared_stack);
    }
}

static void start(task *made, uint64_t (*body)(uint64_t), bool is_copied)
{
    fiber_init_at(&made->stack, body, 0, true,
                  is_copied ? shared_stack : malloc(FIBER_STACK_BYTES));
    if (is_copied)
        made->copy = memcpy(malloc(sizeof shared_stack), shared_stack, sizeof shared_stack);
    gc_require(sm_fiber_add(world, made, &made->listed, &err), &err);
    resume(made);
}

static void print_roots(void **const *slots, size_t count, void *data)
{
    for (size_t i = 0; i < count; i++)
        printf("%p %p %p\n", data, (void *)slots[i], *slots[i]);
}

static void print_fiber(sm_context *context, void *fiber_data, void *data)
{
    (void)data;
    if (fiber_data != &lending)
        gc_require(sm_scan_context(gc_index, context, print_roots, fiber_data, &err), &err);
}

static void wait_for_debugger(void *unused)
{
    gc_require(sm_world_each_fiber(world, print_fiber, unused, &err), &err);
    fflush(stdout);
#ifdef SIGTRAP
    raise(SIGTRAP);
#endif
}

static void keep_first_slot(void **const *slots, size_t count, void *kept)
{
    (void)count;
    *(void ***)kept = slots[0];
}

/* Behind the library's back. */
static void write_to(const task *parked)
{
    void **slot;
    gc_require(sm_scan_context(gc_index, parked->stack.parked, keep_first_slot, &slot, &err), &err);
    *slot = box_in_place(*(uint64_t *)*slot);
}

static void expect_ageing(uint64_t recent)
{
    for (int age = 0; age < PROMOTION_AGE; age++)
        CHECK(collect(false) == recent * ROOTS);
    CHECK(collect(false) == 0);
}

int main(int argc, char **argv)
{
    gc_start((sm_index_options){0}, false);
    gc_set_promotion_age(PROMOTION_AGE);
    gc_require(sm_world_create(NULL, &world, &err), &err);
    gc_require(sm_world_attach(world, NULL, &err), &err);
    for (size_t i = 0; i < FIBERS; i++)
        start(&tasks[FIBERS - 1 - i], nest_and_yield, i % 2 == 0);
    start(&lending, lend, false);
    CHECK(collect(false) == FIBERS * ROOTS);
    CHECK(collect(false) == 0);

    for (size_t i = 1; i <= 10; i++)
        resume(&tasks[i]);
    CHECK(collect(false) == 10 * ROOTS); /* They have only old objects. */
    CHECK(collect(false) == 0);
    CHECK(collect(true) == FIBERS * ROOTS && collect(false) == 0);
    if (argc == 2 && strcmp(argv[1], "wait") == 0)
        sm_world_stop(world, wait_for_debugger, NULL);

    *lent = box_in_place(5);
    write_to(&tasks[20]);
    if (argc == 1)
        gc_require(sm_fiber_unmark(tasks[20].listed, gc_index, &err), &err);
    expect_ageing(1);

    for (size_t i = 0; i < FIBERS; i++) {
        while (!tasks[i].stack.result)
            resume(&tasks[i]);
        CHECK(tasks[i].stack.result == 100 + DEPTH * ROOTS / 2);
        if (i % 3)
            sm_fiber_remove(tasks[i].listed);
        CHECK(i % 50 || collect(true) == (FIBERS - 1 - i) * ROOTS);
    }
    resume(&lending);
    CHECK(lending.stack.result == 5 && collect(true) == 0);
    sm_world_destroy(world);
    return 0;
}
