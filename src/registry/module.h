/*
 * A loaded object, or code that a runtime added.
 *
 * A module is built aside and published whole. Readers reach it through its ranges and never see it
 * change. After removal it stays until the readers of that time have left.
 */
#ifndef SM_REGISTRY_MODULE_H
#define SM_REGISTRY_MODULE_H

#include "format/descriptor.h"
#include "registry/range_map.h"
#include "registry/sites.h"
#include "table/address_set.h"
#include "unwind/fde_table.h"

#include <sys/queue.h>

struct sm_module {
    char *name;
    sm_range *ranges;
    sm_address_set safepoints;
    sm_sites sites;
    sm_error *problem;            /* If set, a frame in this module fails with it. */
    struct sm_counters *counters; /* If its frames are counted. They outlive it. */
    uint64_t counter_origin;

    /* For a loaded object only. */
    bool is_loaded;
    uint64_t bias;
    sm_fde_table unwind;
    uint64_t loader_entry; /* If this is the dynamic loader. */
    uint64_t mapped_end;
    sm_bytes build_id; /* A copy, kept only while profiling. */

    /* For added code only. */
    uint64_t map_address; /* Only to notice the same map added twice. */
    sm_bytes packed_map;
    sm_described_module described;
    volatile uint64_t *described_by;

    /* For another process's code only. */
    void *origin;
    bool borrows_unwind;
    bool has_parsed_fdes; /* A range's `fde` is an sm_fde. */

    /* The writer's. */
    sm_shape_holder shapes;
    TAILQ_ENTRY(sm_module) link;
    uint64_t retired_in;
    uint64_t identity; /* Tells a loaded object from a later one in its place. */
    uint64_t seen_in_sync;
    bool worth_retrying; /* Its problem can pass: too few descriptors, or a clash. */
    SM_VECTOR(sm_bytes) map_sections;
};

/* NULL when out of memory. */
sm_module *sm_module_create(const char *name, uint64_t serial);
void sm_module_destroy(sm_module *module, sm_shape_pool *pool);

/* Drops what compiling a map has put in the module. */
void sm_module_forget_map(sm_module *module, sm_shape_pool *pool);

sm_status sm_module_add_range(sm_module *module, uint64_t start, uint64_t end, const void *fde,
                              sm_error *err);

size_t sm_module_bytes(const sm_module *module);

/* Leaves `fde` empty if `pc`, which lies in `range`, has none. */
sm_status sm_range_find_fde(const sm_range *range, uint64_t pc, sm_fde *fde, sm_error *err);

/* Puts "module+offset: " before the message, in the form that addr2line takes. */
void sm_module_blame(const sm_module *module, uint64_t address, sm_error *err);

#endif
