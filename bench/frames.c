#include "frames.h"

#include "fibers.h"

#include <stdlib.h>

#define SITES 10
#define WALKS_BEFORE_RESCAN 3
/* A walk of fewer frames is too brief for the clock, so a rescan is timed several times over. */
#define FRAMES_TO_TIME 1000

struct plan_entry {
    uint64_t site; /* Also the value of that frame's roots. */
    managed_fn *next;
};

static measurement *current;
static stack_extent own_stack;

static inline __attribute__((always_inline)) void time_stacks(measurement *m, const stack_set *set)
{
    if (m->rescan)
        time_walks(&m->by, set, WALKS_BEFORE_RESCAN, &m->roots);
    size_t walks =
        m->rescan && m->depth < FRAMES_TO_TIME ? FRAMES_TO_TIME / (m->depth ? m->depth : 1) : 1;
    m->ns = time_walks(&m->by, set, walks, &m->roots);
}

static void at_top(const plan_entry *plan)
{
    (void)plan;
    own_stack.return_address = (const uintptr_t *)__builtin_frame_address(0) + 1;
    time_stacks(current, &(stack_set){&own_stack, NULL, 1});
}

static void at_bottom(void *plan)
{
    const plan_entry *first = plan;
    own_stack.end = stack_pointer();
    if (current->pattern == IN_FIBERS)
        start_of_fiber_frames(own_stack.end);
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

void measure(measurement *m)
{
    uint64_t state = m->seed;
    plan_entry *plan = m->pattern == IN_FIBERS ? NULL : make_plan(m, m->depth, &state, at_top);
    current = m;
    if (m->cold)
        chill_caches(LARGEST_NURSERY);
    if (plan) {
        sm_enter(at_bottom, plan);
        free(plan);
        return;
    }
    forget_fibers();
    for (size_t frames = 0; frames < m->depth; frames += FIBER_DEPTH) {
        plan = make_plan(m, FIBER_DEPTH, &state, (managed_fn *)park_fiber);
        start_fiber(at_bottom, plan);
        free(plan);
    }
    time_stacks(m, parked_fibers());
}
