/* The walkers that are compared. Each reads every root that it finds. */
#ifndef BENCH_WALKERS_H
#define BENCH_WALKERS_H

#include <stackmap.h>

/* The managed frames: from the return address into the youngest, up to the oldest's caller. */
typedef struct stack_extent {
    const uintptr_t *return_address;
    const uintptr_t *end;
} stack_extent;

typedef struct found_roots {
    uint64_t count, sum;
} found_roots;

typedef found_roots walker_fn(stack_extent stack, void *data);

/* Over this program's own section, relocated. */
sm_parser own_stack_map(void);

/* Builds the baseline's table from this program's own stack map. Returns its safepoint count. */
size_t baseline_init(void);

sm_index *synced_index(sm_index_options options);

walker_fn walk_baseline;
walker_fn walk_libunwind;  /* unw_step, and the baseline's table for the roots. */
walker_fn walk_every_word; /* The floor. It finds no roots. */
walker_fn walk_sm_scan;    /* `data` is the index. */

#endif
