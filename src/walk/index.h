#ifndef SM_WALK_INDEX_H
#define SM_WALK_INDEX_H

#include "base/options.h"
#include "registry/registry.h"
#include "unwind/rule_cache.h"

struct sm_scanner;

/* Scans until the stack ends or the walker is needed, and returns that frame's step or NULL. */
typedef const sm_step *sm_kernel_fn(struct sm_scanner *scanner);

struct sm_index {
    sm_kernel_fn *kernel; /* NULL if every frame takes the general path. */
    uint64_t pc_mask;
    uint64_t stack_ends[2];  /* Where sm_enter's callee and makecontext's function return to. */
    uint64_t reenter_return; /* 0 in another process, whose frames are all stepped. */
    bool has_memory_tags;
    _Atomic bool last_was_deep; /* Then the next scan looks ahead from its first frame. */
    struct sm_verifier *verifier;
    sm_registry registry;
    sm_rule_cache cache;
};

/* Zeroed, for free() to release. NULL when out of memory. */
static inline sm_index *sm_index_allocate(void)
{
    void *memory;
    if (posix_memalign(&memory, _Alignof(sm_index), sizeof(sm_index)) != 0)
        return NULL;
    return memset(memory, 0, sizeof(sm_index));
}

/* sm_index_get_stats(), which libstackmap-inspect needs for an index of its own making. */
static inline void sm_index_measure(sm_index *index, sm_index_stats *stats)
{
    sm_index_stats ours = {
        .size = stats->size, .bytes = sizeof *index, .kernel = index->registry.options.kernel};
    sm_registry_measure(&index->registry, &ours);
    sm_results_copy(stats, &ours, sizeof ours);
}

/* For readers, inside an epoch. */
void sm_describe_safepoint(sm_index *index, uint64_t address, const sm_shape *shape,
                           sm_safepoint *safepoint);

#endif
