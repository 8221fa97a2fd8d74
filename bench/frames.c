#include "frames.h"

#include "timing.h"

#include <immintrin.h>
#include <stdlib.h>
#include <ucontext.h>

#define SITES 10
#define WALKS_BEFORE_RESCAN 3
/* A walk of fewer frames is too brief for the clock, so a rescan is timed several times over. */
#define FRAMES_TO_TIME 1000
#define MOST_FIBERS 1000
#define FIBER_STACK_BYTES (16384 + 64 * 5)

struct plan_entry {
    uint64_t site; /* Also the value of that frame's roots. */
    managed_fn *next;
};

static measurement *current;
static stack_extent stacks[MOST_FIBERS];
static size_t stack_count;

static inline __attribute__((always_inline)) found_roots walk_all(const measurement *m)
{
    found_roots all = {0};
    for (size_t i = 0; i < stack_count; i++) {
        found_roots roots = m->walk(&stacks[i], m->data);
        all.count += roots.count;
        all.sum += roots.sum;
    }
    /* A collector would not start the next walk before this one had ended. */
    _mm_lfence();
    return all;
}

static inline __attribute__((always_inline)) void time_walks(measurement *m)
{
    for (int i = 0; m->rescan && i < WALKS_BEFORE_RESCAN; i++)
        walk_all(m);
    size_t walks = m->rescan && m->depth < FRAMES_TO_TIME ? FRAMES_TO_TIME / m->depth : 1;

    /* The first reading warms the clock, and the next two give its own cost. */
    now_ns();
    double before_start = now_ns();
    double start = now_ns();
    for (size_t i = 0; i < walks; i++)
        m->roots = walk_all(m);
    m->ns = (now_ns() - start - (start - before_start)) / (double)walks;
}

static void at_top(const plan_entry *plan)
{
    (void)plan;
    stacks[stack_count++].return_address = (const uintptr_t *)__builtin_frame_address(0) + 1;
    time_walks(current);
}

static void at_bottom(void *plan)
{
    const plan_entry *first = plan;
    stacks[stack_count] = (stack_extent){.end = __builtin_frame_address(0)};
    first->next(first + 1);
    __asm__ volatile(""); /* No tail call. */
}

static void through_c(const plan_entry *plan)
{
    uint64_t kept = plan->site;
    plan->next(plan + 1);
    __asm__ volatile("" : : "r"(kept));
}

static plan_entry *make_plan(const measurement *m, size_t depth, uint64_t *state, managed_fn *last)
{
    plan_entry *plan = allocate_zeroed(depth + 1, sizeof *plan);
    size_t period = m->pattern == SELF_RECURSION     ? 1
                    : m->pattern == MUTUAL_RECURSION ? 3
                                                     : SIZE_MAX;
    for (size_t i = 0; i <= depth; i++) {
        plan[i].site = next_random(state) % SITES;
        plan[i].next = m->functions.items[next_random(state) % m->functions.count];
        if (i >= period)
            plan[i] = plan[i - period];
        if (m->pattern == WITH_C_FRAMES && next_random(state) % 3 == 0)
            plan[i].next = through_c;
    }
    plan[depth].next = last;
    return plan;
}

static ucontext_t scheduler;
static plan_entry *starting_plan;

/* The fiber is never resumed. */
static void suspend(sm_context *context, void *data)
{
    (void)data;
    stacks[stack_count++].parked = context;
    setcontext(&scheduler);
}

static void at_fiber_top(const plan_entry *plan)
{
    (void)plan;
    stacks[stack_count].return_address = (const uintptr_t *)__builtin_frame_address(0) + 1;
    sm_park(suspend, NULL);
    __asm__ volatile("");
}

static void start_fiber(void)
{
    sm_enter(at_bottom, starting_plan);
}

static void build_fiber(const measurement *m, uint64_t *state)
{
    static char memory[MOST_FIBERS][FIBER_STACK_BYTES];
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory[stack_count], .ss_size = FIBER_STACK_BYTES};
    makecontext(&fiber, start_fiber, 0);
    starting_plan = make_plan(m, FIBER_DEPTH, state, at_fiber_top);
    swapcontext(&scheduler, &fiber);
    free(starting_plan);
}

void measure(measurement *m)
{
    uint64_t state = m->seed;
    plan_entry *plan = m->pattern == IN_FIBERS ? NULL : make_plan(m, m->depth, &state, at_top);
    current = m;
    stack_count = 0;
    if (m->cold)
        chill_caches();
    if (plan) {
        sm_enter(at_bottom, plan);
    } else {
        while (stack_count < m->depth / FIBER_DEPTH && stack_count < MOST_FIBERS)
            build_fiber(m, &state);
        time_walks(m);
    }
    free(plan);
}
