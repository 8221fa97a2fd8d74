/* Code that a runtime adds itself. Each function is a range, as a JIT may interleave modules. */
#include "base/options.h"
#include "index/added_source.h"
#include "index/descriptor.h"
#include "index/loaded_module.h"
#include "index/window.h"
#include "marks/relay_pool.h"

typedef struct addition {
    sm_index *index;
    sm_added_source *from;
    sm_added_module *added;
    sm_function_codes functions;
    sm_compilation compilation;
} addition;

static sm_status note_foreign_function(addition *add, sm_code_address address, sm_error *err)
{
    sm_unwind_entry entry;
    sm_status status = sm_added_source_find_entry(add->from, address, &entry, err);
    if (status == SM_OK && !entry.handle)
        status = SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                         "no unwind data was found for a stub; pass its %s to sm_index_add or %s",
                         sm_unwind_format_name(sm_added_unwind_format), sm_unwinders_call);
    if (status != SM_OK) {
        sm_module_blame(&add->added->module, address.value, err);
        return status;
    }
    sm_function_code code = {sm_span_between(entry.start, entry.end), entry.handle};
    return SM_APPEND(&add->functions, code) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static int by_start(const void *a, const void *b)
{
    return SM_COMPARE(((const sm_function_code *)a)->span.start,
                      ((const sm_function_code *)b)->span.start);
}

static sm_status refuse_at(const sm_module *module, uint64_t address, const char *cause,
                           sm_error *err)
{
    sm_error_set(err, SM_ERR_CONFLICT, 0, "%s", cause);
    sm_module_blame(module, address, err);
    return SM_ERR_CONFLICT;
}

static sm_status make_ranges(addition *add, sm_error *err)
{
    const sm_code *code = add->from->code;
    sm_module *module = &add->added->module;
    if (add->from->skipped && !add->functions.count && !add->from->has_given)
        return refuse_at(module, add->from->skipped, SM_SYNCED_AND_ADDED, err);

    /* The managed functions are in order, and are as a rule all that the unwind data has. */
    size_t managed_count = add->functions.count, managed = 0;
    sm_code_address start;
    for (size_t i = 0; sm_unwind_table_function(&add->from->given, i, &start); i++) {
        if (managed < managed_count && add->functions.items[managed].span.start == start.value)
            managed++;
        else
            SM_TRY(note_foreign_function(add, start, err));
    }
    for (size_t i = 0; i < code->stub_count; i++)
        SM_TRY(note_foreign_function(add, (sm_code_address){code->stubs[i]}, err));
    SM_SORT(&add->functions, by_start);

    for (size_t i = 0; i < add->functions.count; i++) {
        sm_function_code next = add->functions.items[i];
        const sm_range *last = module->ranges;
        if (last && next.unwind_handle && next.unwind_handle == last->unwind_handle)
            continue;
        if (last && next.span.start < last->end)
            return refuse_at(module, next.span.start, "two functions overlap", err);
        SM_TRY(sm_module_add_range(module, next.span, next.unwind_handle, err));
    }
    return SM_OK;
}

/* The caller may free its map, and a debugger will want it. */
static sm_status copy_map(addition *add, sm_error *err)
{
    const sm_function_list *listed = &add->compilation.listed;
    SM_TRY(sm_pack_map(listed->blobs.items, listed->blobs.count, &add->added->packed_map, err));
    add->added->module.retiree.bytes += add->added->packed_map.size;
    return SM_OK;
}

static sm_status copy_names(sm_module *module, const sm_code *code, sm_error *err)
{
    if (!code->name_count)
        return SM_OK;
    for (size_t i = 0; i < code->name_count; i++) {
        if (!code->names[i].name)
            return SM_FAIL(err, SM_ERR_ARGUMENT, code->names[i].address,
                           "the code's name number %zu is null", i);
    }
    sm_function_names *names = sm_function_names_copy(code->names, code->name_count);
    module->names = names;
    module->retiree.bytes += names ? names->size : 0;
    return names ? SM_OK : SM_OUT_OF_MEMORY(err);
}

/* The loaded object that holds any of the module's code, or NULL. */
static const sm_module *loaded_around(sm_registry *registry, const sm_module *module)
{
    for (const sm_range *range = module->ranges; range; range = range->next_in_module) {
        const sm_range *around = sm_first_range(&registry->loaded, range->start, range->end);
        if (around)
            return around->module;
    }
    return NULL;
}

/* A runtime that opens no files adds its own maps, and they still belong to their file. */
static sm_status give_counters(addition *add, const sm_module *around, sm_error *err)
{
    sm_module *module = &add->added->module;
    sm_counted_file file = {.name = module->name};
    sm_bytes id = around ? ((const sm_loaded_module *)around)->build_id : (sm_bytes){0};
    if (id.size)
        file = (sm_counted_file){around->name, sm_object_of(around)->bias, id, true, NULL};
    return sm_recorder_give_counters(add->index->recorder, &file, &add->compilation.listed,
                                     &module->safepoints, &module->counted, err);
}

static sm_status build_and_publish(addition *add, sm_error *err)
{
    sm_index *index = add->index;
    sm_registry *registry = &index->registry;
    sm_module *module = &add->added->module;
    SM_TRY(sm_module_compile(module, &add->compilation, err));
    SM_TRY(make_ranges(add, err));
    SM_TRY(sm_registry_check(registry, module, err));
    SM_TRY(copy_map(add, err));
    const sm_code *code = add->from->code;
    SM_TRY(copy_names(module, code, err));
    SM_TRY(sm_module_copy_globals(module, (sm_bytes){code->globals, code->globals_size}, err));
    SM_TRY(sm_safepoints_reserve_arrays(&module->safepoints, err));
    SM_TRY(sm_windows_make_room(&index->tables, &registry->epoch, &module->safepoints, err));
    const sm_module *around = loaded_around(registry, module);
    if (index->recorder && module->safepoints.count)
        SM_TRY(give_counters(add, around, err));

    sm_registry_publish(registry, module);
    sm_windows_add(&index->tables, &module->safepoints);
    sm_globals_add(&index->globals, &add->added->with_globals, module);
    sm_describe_module(add->added);
    if (code->map && index->lacks_map)
        index->lacks_map = false;
    /* What passed for a loaded object's C may be managed now, and a walk may be caching it. */
    if (around)
        index->generation++;
    return SM_OK;
}

static void destroy_added(sm_retiree *retiree)
{
    free((void *)SM_CONTAINER(retiree, sm_added_module, module.retiree)->packed_map.data);
    sm_module_destroy(retiree);
}

static sm_status try_adding(sm_index *index, sm_added_source *from, sm_module **out, sm_error *err)
{
    const sm_code *code = from->code;
    sm_module *module =
        sm_module_create(sizeof(sm_added_module), code->name ? code->name : "added code");
    if (!module)
        return SM_OUT_OF_MEMORY(err);
    module->retiree.destroy = destroy_added;
    module->map_identity = (uintptr_t)code->map;
    module->managed = (sm_span){(uintptr_t)code->managed, code->managed_size};

    SM_HOLD(&index->registry.lock);
    addition add = {index, from, (sm_added_module *)module, .compilation.source = &from->source};
    add.compilation.functions = &add.functions;
    sm_status status = build_and_publish(&add, err);
    if (status == SM_OK)
        *out = module;
    else
        destroy_added(&module->retiree);
    sm_compilation_fini(&add.compilation);
    free(add.functions.items);
    sm_windows_trim(&index->tables, &index->registry.epoch);
    sm_epoch_reclaim(&index->registry.epoch);
    return status;
}

sm_status sm_index_add(sm_index *index, const sm_code *code, sm_module **out, sm_error *err)
{
    sm_module *unwanted;
    out = out ? out : &unwanted;
    *out = NULL;
    sm_code ours;
    SM_TRY(sm_options_copy(&ours, sizeof ours, code, err));
    if ((ours.map_size && !ours.map) || (ours.stub_count && !ours.stubs) ||
        (ours.name_count && !ours.names) || (ours.globals_size && !ours.globals) ||
        !ours.eh_frame != !ours.eh_frame_size || !ours.function_table != !ours.function_count)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the code's pointers and sizes do not go together");
    if ((ours.eh_frame || ours.function_table) && !ours.map && !ours.managed && !ours.is_foreign)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                       "the code has no stack map, so its functions would pass for C; give its "
                       "map, or set is_foreign if none of them holds a GC pointer across a call");
    if (ours.map_size >= SM_ONE_BLOB)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "a stack map section must be smaller than 2^40 bytes");

    sm_added_source from;
    sm_error failure;
    sm_status status = sm_added_source_init(&from, index, &ours, &failure);
    if (status == SM_OK)
        status = try_adding(index, &from, out, &failure);
    if (status == SM_ERR_NO_UNWIND && !from.has_given) {
        sm_unwinders_find_others(&from.unwinders);
        status = try_adding(index, &from, out, &failure);
    }
    sm_added_source_fini(&from);
    return status == SM_OK ? SM_OK : sm_error_copy(err, &failure);
}

sm_status sm_index_add_section(sm_index *index, const void *start, size_t size, sm_module **out,
                               sm_error *err)
{
    sm_code code = {.size = sizeof code, .map = size ? start : NULL, .map_size = size};
    return sm_index_add(index, &code, out, err);
}

sm_status sm_index_add_blob(sm_index *index, const void *start, sm_module **out, sm_error *err)
{
    if (start)
        return sm_index_add(index, &(sm_code){.size = sizeof(sm_code), .map = start}, out, err);
    if (out)
        *out = NULL;
    return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                   "the blob's address is null; did the JIT drop the map?");
}

const sm_module *sm_index_module_at(sm_index *index, uintptr_t address)
{
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    const sm_range *range = sm_registry_range_at(&index->registry, (sm_code_address){address});
    return range && !range->module->is_loaded ? range->module : NULL;
}

void sm_index_remove(sm_index *index, sm_module *module)
{
    if (!module)
        return;
    sm_registry *registry = &index->registry;
    SM_HOLD(&registry->lock);
    sm_withdraw(&((sm_added_module *)module)->link);
    sm_globals_remove(&((sm_added_module *)module)->with_globals);
    bool is_shared = sm_registry_retire(registry, module);
    sm_windows_remove(&index->tables, &registry->epoch, &module->safepoints,
                      is_shared ? &registry->added : NULL);
    sm_index_forget_frames(index, module);
    if (index->has_left_marks)
        sm_free_relays(registry, module, index->owner);
    sm_epoch_reclaim(&registry->epoch);
}
