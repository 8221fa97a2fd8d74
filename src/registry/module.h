/*
 * A *module* is a loaded object, or code that a runtime added. It is built aside and published
 * whole. Readers reach it through its ranges, and never see it change.
 *
 * These are the parts that readers need. Whoever makes a module keeps the rest in a larger struct
 * that starts with one of them.
 */
#ifndef SM_REGISTRY_MODULE_H
#define SM_REGISTRY_MODULE_H

#include "base/list.h"
#include "compile/compile.h"
#include "format/descriptor.h"
#include "format/pass_output.h"
#include "os/loader.h"
#include "profile/counters.h"
#include "registry/epoch.h"
#include "registry/function_names.h"
#include "registry/range_map.h"

/* A loaded object's code, or one added function. */
typedef struct sm_range {
    /* Debuggers read these four, as an sm_described_function. */
    struct sm_range *next_in_module;
    uint64_t start, end;
    const void *unwind_handle; /* Of an added function that has unwind data. */

    sm_module *module;
    sm_range_node node;
} sm_range;

struct sm_module {
    sm_retiree retiree; /* Its maker sets `destroy`, which ends with sm_module_destroy(). */
    const char *name;
    sm_range *ranges;
    sm_safepoints safepoints;
    sm_span managed;        /* Its functions are managed, even those without a record. */
    sm_listed_run *globals; /* A copy of its list. */
    size_t global_count;
    sm_placed_counters counted;         /* If its frames are counted. */
    _Atomic(sm_function_names *) names; /* A loaded object's are read once they are needed. */
    sm_error *problem;                  /* If set, a frame in this module fails with it. */

    bool is_loaded;                 /* It is an sm_object_module. */
    _Atomic bool has_cached_frames; /* The cache of foreign frames' rules may have some of its. */
    uint64_t map_identity; /* Tells the same map added twice from two that share functions. */
    sm_link link;
};

/* A loaded object, in this process or another. */
typedef struct sm_object_module {
    sm_module module;
    uint64_t bias;
    sm_unwind_table unwind;
    sm_first_frames first_frames;
    sm_fingerprint fingerprint;
} sm_object_module;

/* NULL for added code. */
static inline const sm_object_module *sm_object_of(const sm_module *module)
{
    return module->is_loaded ? (const sm_object_module *)module : NULL;
}

/* False if the address's library has been closed since the last sync. */
static inline bool sm_module_is_open(const sm_module *module, uint64_t address)
{
    return !module->is_loaded || sm_is_still_loaded(sm_object_of(module)->fingerprint, address);
}

/* A zeroed struct of `size` bytes that starts with the module. NULL when out of memory. */
sm_module *sm_module_create(size_t size, const char *name);
sm_object_module *sm_object_module_create(size_t size, const char *name, uint64_t bias);
void sm_module_destroy(sm_retiree *module);

sm_status sm_module_add_range(sm_module *module, sm_span code, const void *unwind_handle,
                              sm_error *err);

sm_status sm_module_copy_globals(sm_module *module, sm_bytes list, sm_error *err);

/* Compiles into the module's `safepoints`, and names the module in any failure. */
sm_status sm_module_compile(sm_module *module, sm_compilation *compilation, sm_error *err);

/* Makes each of its frames fail with `problem`, and drops its safepoints. */
sm_status sm_module_refuse(sm_module *module, const sm_error *problem, sm_error *err);

/* From its lowest code to its highest. Empty if it has none. */
sm_span sm_module_span(const sm_module *module);

/* What it points to. Its own struct, and what its maker keeps, are in `retiree.bytes`. */
size_t sm_module_bytes(const sm_module *module);

/* Puts "module+offset: " before the message, in the form that addr2line takes. */
void sm_module_blame(const sm_module *module, uint64_t address, sm_error *err);

#endif
