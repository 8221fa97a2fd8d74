/* The public calls that look things up in an index. */
#include "walk/index.h"

static const sm_location *unless_empty(const sm_location *locations, uint32_t count)
{
    return count ? locations : NULL;
}

void sm_describe_safepoint(sm_index *index, uint64_t address, const sm_shape *shape,
                           sm_safepoint *safepoint)
{
    *safepoint = (sm_safepoint){
        .id = SM_DEFAULT_STATEPOINT_ID,
        .calling_convention = shape->calling_convention,
        .flags = shape->flags,
        .bases = unless_empty(shape->locations, shape->base_count),
        .derived = unless_empty(sm_shape_derived(shape), shape->derived_count),
        .base_of_derived = shape->derived_count ? sm_shape_base_of(shape) : NULL,
        .objects = unless_empty(sm_shape_objects(shape), shape->object_count),
        .base_count = shape->base_count,
        .derived_count = shape->derived_count,
        .object_count = shape->object_count,
        .cfa_register = index->registry.arch->register_of[shape->rule.cfa_column],
        .cfa_offset = shape->rule.cfa_offset,
        .return_address_offset = shape->rule.ra_offset,
        .sp_below_cfa = shape->sp_from_cfa ? shape->frame_size : 0,
        .internal = shape,
    };
    if (!shape->has_site)
        return;

    /* Only a lookup that races with the module's removal can miss these. */
    const sm_range *range = sm_registry_range_at(&index->registry, address - 1);
    const sm_site *site = range ? sm_sites_statepoint_at(&range->module->sites, address) : NULL;
    if (site) {
        safepoint->id = site->id;
        safepoint->deopt = site->locations;
        safepoint->deopt_count = site->location_count;
    }
}

bool sm_index_lookup(sm_index *index, uintptr_t return_address, sm_safepoint *safepoint)
{
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    const sm_step *step = sm_table_find(atomic_load(&index->registry.table), return_address);
    if (step)
        sm_describe_safepoint(index, return_address, step->shape, safepoint);
    return step != NULL;
}

sm_register_fate sm_safepoint_register(const sm_safepoint *safepoint, uint32_t reg, int32_t *offset)
{
    const sm_rule *rule = &((const sm_shape *)safepoint->internal)->rule;
    int column = sm_arch_column(SM_NATIVE_ARCH, reg);
    if (column == SM_NO_COLUMN || column >= SM_NATIVE_ARCH->preserved_count ||
        rule->lost & SM_BIT(column))
        return SM_REGISTER_LOST;
    if (!(rule->saved & SM_BIT(column)))
        return SM_REGISTER_UNTOUCHED;
    *offset = rule->saved_at[column];
    return SM_REGISTER_SAVED;
}

size_t sm_index_sites_with_id(sm_index *index, const sm_module *module, uint64_t id, sm_site *sites,
                              size_t capacity)
{
    sm_site_results results = {sites, capacity, 0};
    sm_registry_find_id(&index->registry, module, id, &results);
    return results.count;
}

size_t sm_index_sites_at(sm_index *index, uintptr_t address, sm_site *sites, size_t capacity)
{
    sm_site_results results = {sites, capacity, 0};
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    /* A record can stand at the very end of its function, where another may start. */
    const sm_range *before = sm_registry_range_at(&index->registry, address - 1);
    const sm_range *after = sm_registry_range_at(&index->registry, address);
    if (before)
        sm_sites_find_address(&before->module->sites, address, &results);
    if (after && (!before || after->module != before->module))
        sm_sites_find_address(&after->module->sites, address, &results);
    return results.count;
}
