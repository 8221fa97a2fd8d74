#include "registry/module.h"

sm_module *sm_module_create(size_t size, const char *name)
{
    size_t name_size = strlen(name) + 1;
    sm_module *module = calloc(1, size + name_size);
    if (!module)
        return NULL;
    module->name = memcpy((char *)module + size, name, name_size);
    module->retiree = (sm_retiree){.destroy = sm_module_destroy, .bytes = size + name_size};
    return module;
}

sm_object_module *sm_object_module_create(size_t size, const char *name, uint64_t bias)
{
    sm_object_module *object = (sm_object_module *)sm_module_create(size, name);
    if (object) {
        object->module.is_loaded = true;
        object->bias = bias;
    }
    return object;
}

void sm_module_destroy(sm_retiree *retiree)
{
    sm_module *module = SM_CONTAINER(retiree, sm_module, retiree);
    while (module->ranges) {
        sm_range *range = module->ranges;
        module->ranges = range->next_in_module;
        free(range);
    }
    sm_safepoints_fini(&module->safepoints);
    if (module->is_loaded)
        sm_unwind_table_fini(&((sm_object_module *)module)->unwind);
    free(module->problem);
    free(module->names);
    free(module->globals);
    free(module);
}

sm_status sm_module_add_range(sm_module *module, sm_span code, const void *unwind_handle,
                              sm_error *err)
{
    sm_range *range = malloc(sizeof *range + sm_range_links_size(code.start));
    if (!range)
        return SM_OUT_OF_MEMORY(err);
    uint64_t start = code.start, end = sm_span_end(code);
    *range = (sm_range){module->ranges, start, end, unwind_handle, module, {start, end, NULL}};
    module->ranges = range;
    return SM_OK;
}

sm_status sm_module_copy_globals(sm_module *module, sm_bytes list, sm_error *err)
{
    if (list.size % sizeof *module->globals)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                       "%s: its section " SM_GLOBALS_SECTION
                       " is cut short, or has other data in it",
                       module->name);
    if (!list.size)
        return SM_OK;
    if (!(module->globals = malloc(list.size)))
        return SM_OUT_OF_MEMORY(err);
    memcpy(module->globals, list.data, list.size);
    module->global_count = list.size / sizeof *module->globals;
    module->retiree.bytes += list.size;
    return SM_OK;
}

sm_status sm_module_compile(sm_module *module, sm_compilation *compilation, sm_error *err)
{
    sm_status status = sm_compile(compilation, err);
    if (status == SM_OK) {
        module->safepoints = compilation->safepoints;
        compilation->safepoints = (sm_safepoints){0};
    } else if (compilation->failed_at) {
        sm_module_blame(module, compilation->failed_at, err);
    } else if (*module->name && status != SM_ERR_MEMORY) {
        sm_error_prefix(err, "%s: ", module->name);
    }
    return status;
}

sm_status sm_module_refuse(sm_module *module, const sm_error *problem, sm_error *err)
{
    if (problem->status == SM_ERR_MEMORY || !(module->problem = malloc(sizeof *problem)))
        return SM_OUT_OF_MEMORY(err);
    *module->problem = *problem;
    sm_safepoints_fini(&module->safepoints);
    return SM_OK;
}

sm_span sm_module_span(const sm_module *module)
{
    uint64_t start = 0, end = 0;
    for (const sm_range *range = module->ranges; range; range = range->next_in_module) {
        start = end ? sm_min(start, range->start) : range->start;
        end = sm_max(end, range->end);
    }
    return sm_span_between(start, end);
}

size_t sm_module_bytes(const sm_module *module)
{
    size_t bytes = sm_safepoints_bytes(&module->safepoints) +
                   (module->is_loaded ? sm_unwind_table_bytes(&sm_object_of(module)->unwind) : 0) +
                   (module->problem ? sizeof(sm_error) : 0);
    for (const sm_range *range = module->ranges; range; range = range->next_in_module)
        bytes += sizeof *range + sm_range_links_size(range->start);
    return bytes;
}

void sm_module_blame(const sm_module *module, uint64_t address, sm_error *err)
{
    if (!err || err->status == SM_ERR_MEMORY)
        return;
    err->address = address;
    if (module->is_loaded)
        sm_error_prefix(err, "%s+0x%" PRIx64 ": ", module->name,
                        address - sm_object_of(module)->bias);
    else
        sm_error_prefix(err, "%s at 0x%" PRIx64 ": ", module->name, address);
}
