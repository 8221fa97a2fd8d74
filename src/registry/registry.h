/*
 * All the modules of an index: publishing them to readers, and retiring them.
 *
 * A reader enters the epoch, and may then use the range maps. Everything else needs `lock`.
 */
#ifndef SM_REGISTRY_REGISTRY_H
#define SM_REGISTRY_REGISTRY_H

#include "os/lock.h"
#include "registry/module.h"

#define SM_SYNCED_AND_ADDED                                                                     \
    "sm_index_sync and an add both register this code; to add a loaded object's map yourself, " \
    "set SM_INDEX_NO_FILES"

typedef struct sm_registry {
    sm_epoch epoch;
    const sm_arch *arch;
    bool is_of_target; /* Another process's. Each unwind handle is then a copied sm_unwind_entry. */
    sm_range_map added; /* These take precedence: they can lie inside a loaded object. */
    sm_range_map loaded;

    sm_lock lock;
    sm_list added_modules, loaded_modules;
} sm_registry;

/* `registry` starts zeroed. */
void sm_registry_init(sm_registry *registry, const sm_arch *arch);
void sm_registry_fini(sm_registry *registry);

/* The lowest range that overlaps [start, end), or NULL. */
static inline sm_range *sm_first_range(sm_range_map *map, uint64_t start, uint64_t end)
{
    sm_range_node *node = sm_range_map_overlap(map, start, end);
    return node ? SM_CONTAINER(node, sm_range, node) : NULL;
}

const sm_range *sm_registry_range_at(sm_registry *registry, sm_code_address address);

/* The address lies in `range`. */
sm_status sm_registry_find_entry(const sm_registry *registry, const sm_range *range,
                                 sm_code_address address, sm_unwind_entry *entry, sm_error *err);

/* Fails with SM_ERR_CONFLICT if the module says of some code what another contradicts. */
sm_status sm_registry_check(sm_registry *registry, const sm_module *module, sm_error *err);

/* These cannot fail. The second returns whether another module still has one of its functions. */
void sm_registry_publish(sm_registry *registry, sm_module *module);
bool sm_registry_retire(sm_registry *registry, sm_module *module);

#endif
