#ifndef SM_INDEX_LOADED_MODULE_H
#define SM_INDEX_LOADED_MODULE_H

#include "registry/module.h"

/* A loaded object of this process. */
typedef struct sm_loaded_module {
    sm_object_module object;
    sm_bytes build_id; /* A copy, kept only while profiling. */
    sm_bytes *maps;
    size_t map_count;
    uint64_t identity;
    uint64_t seen_in_sync;
    bool has_unknown_globals;
    bool is_worth_retrying; /* Its problem can pass: too few descriptors, or a clash. */
} sm_loaded_module;

#endif
