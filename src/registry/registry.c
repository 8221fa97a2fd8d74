#include "registry/registry.h"

static sm_range_map *ranges_for(sm_registry *registry, const sm_module *module)
{
    return module->is_loaded ? &registry->loaded : &registry->added;
}

static sm_list *list_for(sm_registry *registry, const sm_module *module)
{
    return module->is_loaded ? &registry->loaded_modules : &registry->added_modules;
}

static void forget_other_threads(void *data)
{
    sm_epoch_forget_readers(&((sm_registry *)data)->epoch);
}

void sm_registry_init(sm_registry *registry, const sm_arch *arch)
{
    registry->arch = arch;
    sm_lock_init(&registry->lock, SM_OUTER_LOCK, forget_other_threads, registry);
}

void sm_registry_fini(sm_registry *registry)
{
    sm_lock_fini(&registry->lock);
    SM_FOR_EACH (sm_module, module, &registry->loaded_modules)
        sm_epoch_retire(&registry->epoch, &module->retiree);
    SM_FOR_EACH (sm_module, module, &registry->added_modules)
        sm_epoch_retire(&registry->epoch, &module->retiree);
    sm_epoch_fini(&registry->epoch);
}

const sm_range *sm_registry_range_at(sm_registry *registry, sm_code_address address)
{
    const sm_range *range = sm_first_range(&registry->added, address.value, address.value + 1);
    return range ? range : sm_first_range(&registry->loaded, address.value, address.value + 1);
}

sm_status sm_registry_find_entry(const sm_registry *registry, const sm_range *range,
                                 sm_code_address address, sm_unwind_entry *entry, sm_error *err)
{
    const sm_object_module *object = sm_object_of(range->module);
    if (object)
        return sm_unwind_find(&object->unwind, address, entry, err);
    if (range->unwind_handle && !registry->is_of_target)
        return sm_unwind_entry_at(sm_added_unwind_format, range->unwind_handle, range->start, entry,
                                  err);
    const sm_unwind_entry *copy = range->unwind_handle;
    *entry = copy ? *copy : (sm_unwind_entry){0};
    return SM_OK;
}

/* A linker keeps one copy of an inline function, and several added modules may describe it. */
static bool may_share(const sm_registry *registry, const sm_range *ours, const sm_range *theirs)
{
    const sm_module *module = ours->module;
    return !module->is_loaded && theirs->start == ours->start && theirs->end == ours->end &&
           (theirs->unwind_handle == ours->unwind_handle || registry->is_of_target) &&
           sm_safepoints_agree(&module->safepoints, &theirs->module->safepoints, registry->arch,
                               ours->start, ours->end);
}

static sm_status check_own_kind(sm_registry *registry, const sm_module *module, sm_error *err)
{
    bool is_all_known = true, meets_own_map = false;
    for (const sm_range *range = module->ranges; range; range = range->next_in_module) {
        const sm_range *other =
            sm_first_range(ranges_for(registry, module), range->start, range->end);
        is_all_known &= other != NULL;
        if (!other)
            continue;
        meets_own_map |= other->module->map_identity == module->map_identity;
        bool is_added_twice = !range->next_in_module && is_all_known && meets_own_map;
        if (!is_added_twice && may_share(registry, range, other))
            continue;
        sm_error_set(err, SM_ERR_CONFLICT, 0,
                     "this code belongs to %s already; remove that module first, or if the two "
                     "share an inline function, compile its copies alike",
                     other->module->name);
        sm_module_blame(module, range->start, err);
        return SM_ERR_CONFLICT;
    }
    return SM_OK;
}

/* Added code can lie in a loaded object, but only one of the two may give it safepoints. */
static sm_status check_other_kind(sm_registry *registry, const sm_module *module, sm_error *err)
{
    sm_range_map *others = module->is_loaded ? &registry->added : &registry->loaded;
    for (const sm_range *range = module->ranges; range; range = range->next_in_module) {
        const sm_range *other = sm_first_range(others, range->start, range->end);
        for (; other; other = sm_first_range(others, other->end, range->end)) {
            const sm_range *inner = module->is_loaded ? other : range;
            const sm_module *outer = module->is_loaded ? module : other->module;
            if (sm_safepoints_in_function(&outer->safepoints, inner->start, inner->end)) {
                sm_error_set(err, SM_ERR_CONFLICT, 0, SM_SYNCED_AND_ADDED);
                sm_module_blame(module, inner->start, err);
                return SM_ERR_CONFLICT;
            }
        }
    }
    return SM_OK;
}

sm_status sm_registry_check(sm_registry *registry, const sm_module *module, sm_error *err)
{
    SM_TRY(check_own_kind(registry, module, err));
    return check_other_kind(registry, module, err);
}

void sm_registry_publish(sm_registry *registry, sm_module *module)
{
    module->retiree.bytes += sm_module_bytes(module);
    sm_epoch_publish(&registry->epoch, &module->retiree);
    for (sm_range *range = module->ranges; range; range = range->next_in_module)
        sm_range_map_link(ranges_for(registry, module), &range->node);
    sm_list_insert(list_for(registry, module), &module->link, NULL);
}

bool sm_registry_retire(sm_registry *registry, sm_module *module)
{
    bool is_shared = false;
    for (sm_range *range = module->ranges; range; range = range->next_in_module)
        is_shared |= sm_range_map_unlink(ranges_for(registry, module), &range->node);
    sm_list_remove(list_for(registry, module), &module->link);
    sm_epoch_retire(&registry->epoch, &module->retiree);
    return is_shared;
}
