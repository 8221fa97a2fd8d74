/*
 * All the modules of an index: publishing them to readers, and retiring them.
 *
 * A reader brackets its work with sm_epoch_enter() and sm_epoch_leave(), and may then use `table`,
 * `generation` and the range maps. Everything else needs `lock`.
 */
#ifndef SM_REGISTRY_REGISTRY_H
#define SM_REGISTRY_REGISTRY_H

#include "os/lock.h"
#include "registry/compile.h"
#include "registry/epoch.h"
#include "table/table.h"

#define SM_SYNCED_AND_ADDED                                                                     \
    "sm_index_sync and an add both register this code; to add a loaded object's map yourself, " \
    "set SM_INDEX_NO_FILES"

TAILQ_HEAD(sm_module_list, sm_module);

typedef struct sm_registry {
    sm_epoch epoch;
    _Atomic(sm_table *) table;
    _Atomic uint64_t generation; /* Moves on after code has come or gone. */
    const sm_arch *arch;
    sm_index_options options;
    sm_range_map added; /* These take precedence: they can lie inside a loaded object. */
    sm_range_map loaded;

    sm_lock lock;
    sm_shape_pool pool;
    uint64_t serial;
    struct sm_module_list added_modules, loaded_modules, retired_modules;
    sm_table *retired_tables;

    /* Set while profiling. */
    void *recorder;
    sm_status (*give_counters)(struct sm_registry *registry, const sm_compiler *compiler,
                               sm_error *err);

    /* What the last sync saw of the loader. */
    struct {
        bool settled; /* It left nothing to try again. */
        unsigned long long adds, subs;
        const sm_module *refused;
    } synced;
} sm_registry;

/* `registry` starts zeroed. */
sm_status sm_registry_init(sm_registry *registry, const sm_arch *arch,
                           const sm_index_options *options, sm_error *err);
void sm_registry_fini(sm_registry *registry);

/* These take the lock. */
sm_status sm_registry_sync(sm_registry *registry, sm_error *err);
sm_status sm_registry_add(sm_registry *registry, const sm_code *code, sm_module **out,
                          sm_error *err);
void sm_registry_remove(sm_registry *registry, sm_module *module);
void sm_registry_measure(sm_registry *registry, sm_index_stats *stats);
void sm_registry_find_id(sm_registry *registry, const sm_module *module, uint64_t id,
                         sm_site_results *results);

/* For readers. */
const sm_range *sm_registry_range_at(sm_registry *registry, uint64_t pc);

/* The rest need the lock held. */

/* Compiles the source's maps into `module` and publishes it. A failure publishes nothing. */
sm_status sm_registry_install(sm_registry *registry, sm_module *module, const sm_source *source,
                              sm_error *err);
void sm_registry_retire(sm_registry *registry, sm_module *module);

/* Frees what no reader can see any more. */
void sm_registry_reclaim(sm_registry *registry);

/* Swaps a table that has become too large or clustered for a better one, if memory allows. */
void sm_registry_trim(sm_registry *registry);

#endif
