#ifndef SM_WALK_INDEX_H
#define SM_WALK_INDEX_H

#include "registry/registry.h"
#include "unwind/rule_cache.h"

struct sm_scanner;

/* Scans plain frames, and returns the step of the first other frame: NULL if it has none. */
typedef const sm_step *sm_kernel_fn(struct sm_scanner *scanner);

struct sm_index {
    sm_kernel_fn *kernel; /* NULL if every frame takes the general path. */
    uint64_t pc_mask;
    uint64_t stack_ends[2]; /* Where sm_enter's callee and makecontext's function return to. */
    struct sm_verifier *verifier;
    sm_registry registry;
    sm_rule_cache cache;
};

/* For readers, inside an epoch. */
void sm_describe_safepoint(sm_index *index, uint64_t address, const sm_shape *shape,
                           sm_safepoint *safepoint);

#endif
