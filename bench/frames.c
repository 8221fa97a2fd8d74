#include "frames.h"

#include "timing.h"

#include <stdlib.h>

#define SITES 10
#define WALKS_BEFORE_RESCAN 3

struct plan_entry {
    uint64_t site; /* Also the value of that frame's roots. */
    managed_fn *next;
};

extern managed_fn *const first_linked[] __asm__("__start_bench_functions");
extern managed_fn *const last_linked[] __asm__("__stop_bench_functions");

static measurement *current;
static const uintptr_t *stack_end;

function_list linked_functions(void)
{
    return (function_list){first_linked, (size_t)(last_linked - first_linked)};
}

static void at_top(const plan_entry *plan)
{
    (void)plan;
    measurement *m = current;
    stack_extent stack = {(const uintptr_t *)__builtin_frame_address(0) + 1, stack_end};
    for (int i = 0; m->rescan && i < WALKS_BEFORE_RESCAN; i++)
        m->walk(stack, m->data);

    /* The first reading warms the clock, and the next two give its own cost. */
    now_ns();
    double before_start = now_ns();
    double start = now_ns();
    m->roots = m->walk(stack, m->data);
    m->ns = now_ns() - start - (start - before_start);
}

static void at_bottom(void *plan)
{
    const plan_entry *first = plan;
    stack_end = __builtin_frame_address(0);
    first->next(first + 1);
    stack_end = NULL;
}

void measure(measurement *m)
{
    plan_entry *plan = allocate_zeroed(m->depth + 1, sizeof *plan);
    uint64_t state = m->seed;
    for (size_t i = 0; i <= m->depth; i++) {
        plan[i].site = next_random(&state) % SITES;
        plan[i].next = m->functions.items[next_random(&state) % m->functions.count];
    }
    plan[m->depth].next = at_top;

    current = m;
    if (m->cold)
        chill_caches();
    sm_enter(at_bottom, plan);
    free(plan);
}
