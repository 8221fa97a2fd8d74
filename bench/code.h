/* The managed code under test: a library of the functions that generate_frames.py makes. */
#ifndef BENCH_CODE_H
#define BENCH_CODE_H

#include <stackmap.h>

typedef struct plan_entry plan_entry;
typedef void managed_fn(const plan_entry *plan);

typedef struct function_list {
    managed_fn *const *items;
    size_t count;
} function_list;

typedef struct managed_code {
    function_list functions;
    sm_parser map; /* Over the loaded section. */
} managed_code;

function_list load_functions(const char *path);
managed_code load_code(const char *path);
sm_index *synced_index(sm_index_options options);

#endif
