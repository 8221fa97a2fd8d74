/* Stands in for a JIT: copies the library's functions, with their maps and unwind data. */
#ifndef BENCH_COPIES_H
#define BENCH_COPIES_H

#include "frames.h"

#define FUNCTIONS_IN_MODULE 10

/* Maps lie end to end, and so does unwind data, so a run of modules is also one large module. */
typedef struct copies {
    sm_code *modules;
    managed_fn **functions;
} copies;

copies make_copies(sm_parser map, size_t module_count);

#endif
