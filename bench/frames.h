/* Builds stacks out of the functions that generate_frames.py makes. */
#ifndef BENCH_FRAMES_H
#define BENCH_FRAMES_H

#include "walkers.h"

typedef struct plan_entry plan_entry;
typedef void managed_fn(const plan_entry *plan);

typedef struct function_list {
    managed_fn *const *items;
    size_t count;
} function_list;

/* Those linked into this program. */
function_list linked_functions(void);

typedef struct measurement {
    function_list functions;
    size_t depth;
    uint64_t seed; /* Chooses the call sites. */
    bool cold;     /* 64 MB are written just before the stack is built. */
    bool rescan;   /* The stack is walked a few times before the walk that counts. */
    walker_fn *walk;
    void *data;

    /* Results. */
    double ns;
    found_roots roots;
} measurement;

/* Builds a fresh stack under sm_enter(), and times one walk from its top. */
void measure(measurement *m);

#endif
