/* The walkers that are compared. Each reads every base pointer that it finds. */
#ifndef BENCH_WALKERS_H
#define BENCH_WALKERS_H

#include "code.h"

/* The managed frames: from the return address into the youngest, up to the oldest's caller. */
typedef struct stack_extent {
    const uintptr_t *return_address;
    const uintptr_t *end;
    sm_context *parked; /* NULL for the walker's own stack. */
} stack_extent;

typedef struct found_roots {
    uint64_t count, sum;
} found_roots;

typedef found_roots walker_fn(const stack_extent *stack, void *data);

/* Builds the others' table. Returns whether every frame is one that the baseline can walk. */
bool frame_table_init(sm_parser map);

walker_fn walk_baseline;
walker_fn walk_libunwind; /* These two step, and take the roots from the baseline's table. */
walker_fn walk_libgcc;
walker_fn walk_every_word; /* The floor. It finds no roots. */
walker_fn walk_sm_scan;    /* `data` is the index. */

#endif
