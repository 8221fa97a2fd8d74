#include "registry/module.h"

sm_module *sm_module_create(const char *name, uint64_t serial)
{
    size_t name_size = strlen(name) + 1;
    sm_module *module = calloc(1, sizeof *module + name_size);
    if (!module)
        return NULL;
    module->name = memcpy(module + 1, name, name_size);
    module->shapes.serial = serial;
    return module;
}

void sm_module_forget_map(sm_module *module, sm_shape_pool *pool)
{
    sm_shape_pool_release(pool, &module->shapes);
    sm_address_set_fini(&module->safepoints);
    sm_sites_fini(&module->sites);
    module->safepoints = (sm_address_set){0};
    module->sites = (sm_sites){0};
}

void sm_module_destroy(sm_module *module, sm_shape_pool *pool)
{
    while (module->ranges) {
        sm_range *range = module->ranges;
        module->ranges = range->next_in_module;
        free(range);
    }
    sm_module_forget_map(module, pool);
    if (!module->borrows_unwind)
        sm_fde_table_fini(&module->unwind);
    free((void *)module->packed_map.data);
    free((void *)module->build_id.data);
    free(module->map_sections.items);
    free(module->problem);
    free(module);
}

sm_status sm_module_add_range(sm_module *module, uint64_t start, uint64_t end, const void *fde,
                              sm_error *err)
{
    sm_range *range = sm_range_create(start, end, module, fde);
    if (!range)
        return SM_OUT_OF_MEMORY(err);
    range->next_in_module = module->ranges;
    module->ranges = range;
    return SM_OK;
}

size_t sm_module_bytes(const sm_module *module)
{
    size_t bytes = sizeof *module + strlen(module->name) + 1 + module->packed_map.size;
    for (const sm_range *range = module->ranges; range; range = range->next_in_module)
        bytes += sm_range_bytes(range->levels);
    return bytes + sm_address_set_bytes(&module->safepoints) + sm_sites_bytes(&module->sites) +
           module->shapes.held.capacity * sizeof(sm_shape_id) +
           module->unwind.sorted.capacity * sizeof(sm_fde_entry) +
           module->map_sections.capacity * sizeof(sm_bytes) +
           (module->problem ? sizeof(sm_error) : 0);
}

sm_status sm_range_find_fde(const sm_range *range, uint64_t pc, sm_fde *fde, sm_error *err)
{
    if (range->fde && range->module->has_parsed_fdes) {
        *fde = *(const sm_fde *)range->fde;
        return SM_OK;
    }
    if (range->fde)
        return sm_fde_parse_at(range->fde, fde, err);
    return sm_fde_table_find(&range->module->unwind, pc, fde, err);
}

void sm_module_blame(const sm_module *module, uint64_t address, sm_error *err)
{
    if (!err || err->status == SM_ERR_MEMORY)
        return;
    err->address = address;
    if (module->is_loaded)
        sm_error_prefix(err, "%s+0x%" PRIx64 ": ", module->name, address - module->bias);
    else
        sm_error_prefix(err, "%s at 0x%" PRIx64 ": ", module->name, address);
}
