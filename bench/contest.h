/* Which walkers take part in a case. BENCH_WALKERS, if set, lists the only ones to run. */
#ifndef BENCH_CONTEST_H
#define BENCH_CONTEST_H

#include "timing.h"
#include "walkers.h"

#include <immintrin.h>

#define MOST_CONTESTANTS 12

typedef struct contestant {
    const char *name;
    walker_fn *walk;
    void *data;
} contestant;

extern contestant contestants[MOST_CONTESTANTS];
extern size_t contestant_count;

/* Those that join the library's own. */
enum {
    BASELINE = 1,
    UNWINDERS = 2,
    LISTED_FLOOR = 4,
    FOR_FIBERS = 8,
    CURSORS = 16,
};

void choose_contestants(unsigned others);

/* Dies unless all find the same roots. It also makes each stack's list of them, for the floor. */
void check_contestants(const stack_set *set);

/* Inline, so that the walker is called from the frame above the managed ones. */
static inline __attribute__((always_inline)) double
time_walks(const contestant *by, const stack_set *set, size_t walks, found_roots *roots)
{
    walker_fn *walk = by->walk;
    void *data = by->data;
    /* The first reading warms the clock, and the next two give its own cost. */
    now_ns();
    double before_start = now_ns();
    double start = now_ns();
    for (size_t i = 0; i < walks; i++) {
        *roots = walk(set, data);
        /* A collector would not start the next walk before this one had ended. */
        _mm_lfence();
    }
    return (now_ns() - start - (start - before_start)) / (double)walks;
}

#endif
