/* The walkers that are compared. Each reads every base pointer that it finds. */
#ifndef BENCH_WALKERS_H
#define BENCH_WALKERS_H

#include "code.h"

/* The managed frames: from the return address into the youngest, up to the oldest's caller. */
typedef struct stack_extent {
    const uintptr_t *return_address;
    const uintptr_t *end;
    const uint64_t **roots; /* Once list_roots() has run. */
    size_t root_count;
} stack_extent;

/* In the caller of the oldest managed frame, this is the extent's end. */
static inline __attribute__((always_inline)) const uintptr_t *stack_pointer(void)
{
    const uintptr_t *sp;
    __asm__ volatile("mov %%rsp, %0" : "=r"(sp) : "r"(__builtin_frame_address(0)) : "memory");
    return sp;
}

typedef struct stack_set {
    stack_extent *extents;
    sm_context *const *parked; /* NULL for the walker's own stack. */
    size_t count;
} stack_set;

typedef struct found_roots {
    uint64_t count, sum;
} found_roots;

typedef found_roots walker_fn(const stack_set *set, void *data);

/* frame_table.c. This builds it, and returns whether the baseline can walk every frame. */
bool frame_table_init(sm_parser map);
walker_fn *choose_baseline(bool prefetches_stacks);
walker_fn walk_libunwind; /* These two step, and take the roots from the baseline's table. */
walker_fn walk_libgcc;

/* The floor reads each root from a list of addresses that was made in advance. */
void list_roots(const stack_set *set);
walker_fn walk_ready_list;

/* For these `data` is the index. The second scans parked stacks with a call for each. */
walker_fn walk_sm_scan;
walker_fn walk_sm_scan_singly;

/* Likewise. They visit each frame of their own stack after sm_cursor_skim() or sm_cursor_next(). */
walker_fn walk_skimming_cursor;
walker_fn walk_describing_cursor;

/* Its `data` is a found_roots. */
sm_visit_fn add_up_roots;

#endif
