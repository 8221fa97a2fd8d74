/* Builds stacks out of managed functions, and times a walk of them. */
#ifndef BENCH_FRAMES_H
#define BENCH_FRAMES_H

#include "contest.h"

typedef enum call_pattern {
    RANDOM_CALLS,
    SELF_RECURSION,
    MUTUAL_RECURSION, /* Among three call sites. */
    WITH_C_FRAMES,    /* One frame in three, at random. */
    IN_FIBERS,        /* Random calls, on many small parked stacks. */
} call_pattern;

#define FIBER_DEPTH 8

typedef struct measurement {
    function_list functions;
    size_t depth; /* Of all stacks together. */
    call_pattern pattern;
    uint64_t seed; /* Chooses the call sites. */
    bool cold;     /* 64 MB are written just before the stack is built. */
    bool rescan;   /* The stack is walked a few times before the walk that counts. */
    contestant by;

    /* Results. */
    double ns;
    found_roots roots;
} measurement;

/* Builds a fresh stack under sm_enter(), and times one walk from its top. */
void measure(measurement *m);

#endif
