/* The recorded stacks of a library that generate_trace.py made. */
#ifndef BENCH_TRACE_H
#define BENCH_TRACE_H

#include "walkers.h"

#define PASSES 7
#define DEEPEST 2000
#define MOST_FIBER_FRAMES 16

typedef void stub_fn(const void *path);

typedef struct recorded_stack {
    stub_fn *const *stubs; /* Oldest first. */
    size_t depth;
    size_t unchanged; /* Frames that it has in common with the stack before. */
    stack_extent extent;
} recorded_stack;

extern size_t stack_count, total_frames;

recorded_stack *read_stacks(function_list all);

/* Fills `path` with the youngest 4 to 16 stubs of a random stack, and returns how many. */
size_t choose_fiber_frames(const recorded_stack *stacks, uint64_t *state, stub_fn **path);

/* Writes as much memory as a program does between two collections. */
void fill_nursery(void);

/* Each stack's median over the passes, added up, a frame. The spread is that of whole passes. */
void report_passes(const char *measure, const char *subject, double (*samples)[PASSES]);

#endif
