/* Makes an index agree with the objects that are loaded. */
#include "index/index.h"
#include "index/loaded_module.h"
#include "index/prebuilt_module.h"
#include "index/window.h"
#include "marks/relay_pool.h"

typedef struct sync_pass {
    sm_object_visitor visitor;
    sm_index *index;
    sm_loader_counts counts;
    bool has_changes, any_unloaded;
    bool is_complete;
    uint64_t new_count;
    const uintptr_t *end_of_list;
    sm_status status;
    sm_error *err;
} sync_pass;

typedef struct object_source {
    sm_source source;
    const sm_loaded_object *object;
    const sm_object_module *module;
} object_source;

static sm_status find_function(sm_source *source, sm_code_address start, sm_unwind_entry *entry,
                               sm_ownership *ownership, sm_error *err)
{
    (void)ownership;
    return sm_unwind_find(&((object_source *)source)->module->unwind, start, entry, err);
}

/* A shared object's map follows symbol lookup, so it may name another object's function or PLT. */
static sm_status resolve(sm_source *source, const uint8_t *field, uint64_t *address, sm_error *err)
{
    const sm_loaded_object *object = ((object_source *)source)->object;
    if (*address >= object->code_start && *address < object->code_end)
        return SM_OK;
    /* A discarded function, with or without a relative relocation. */
    if (*address == 0 || *address == object->bias) {
        *address = 0;
        return SM_OK;
    }

    uint64_t own = sm_loaded_own_definition(object, field);
    if (own < object->code_start || own >= object->code_end)
        return SM_FAIL(err, SM_ERR_MALFORMED, *address,
                       "the function address 0x%" PRIx64 " is not in this module's code, as when "
                       "it is left unrelocated, or another object defines it; run smprep on the "
                       "objects before linking",
                       *address);
    *address = own;
    return SM_OK;
}

static sm_status read_sections(const sm_index *index, const sm_loaded_object *object,
                               sm_loaded_module *loaded, sm_error *err)
{
    sm_loaded_sections sections = {0};
    sm_status status = sm_find_loaded_sections(object, !(index->options.flags & SM_INDEX_NO_FILES),
                                               &sections, err);
    loaded->maps = sections.maps.items;
    loaded->map_count = sections.maps.count;
    loaded->is_worth_retrying = sections.is_worth_retrying;
    if (!loaded->object.module.managed.size)
        loaded->object.module.managed = sections.managed;
    loaded->identity = sm_loaded_identity(object, loaded->maps, loaded->map_count);
    if (status == SM_OK)
        status = sm_unwind_table_init(&loaded->object.unwind, &sections.unwind, err);
    if (status != SM_OK && status != SM_ERR_UNCHECKED)
        sm_error_prefix(err, "%s: ", object->name);
    SM_TRY(status);
    loaded->has_unknown_globals &= (index->options.flags & SM_INDEX_NO_FILES) != 0;
    return sm_module_copy_globals(&loaded->object.module, sections.globals, err);
}

/* The module's safepoints came from one of `listed` and `prebuilt`. */
static sm_status make_ready(sm_index *index, const sm_loaded_object *object,
                            sm_loaded_module *loaded, const sm_function_list *listed,
                            const sm_prebuilt *prebuilt, sm_error *err)
{
    sm_module *module = &loaded->object.module;
    sm_status status = sm_registry_check(&index->registry, module, err);
    loaded->is_worth_retrying = status != SM_OK;
    SM_TRY(status);
    SM_TRY(sm_safepoints_reserve_arrays(&module->safepoints, err));
    if (!index->recorder || !module->safepoints.count)
        return SM_OK;
    sm_counted_file file = {object->name, object->bias, object->build_id, true, prebuilt};
    return sm_recorder_give_counters(index->recorder, &file, listed, &module->safepoints,
                                     &module->counted, err);
}

static sm_status compile_maps(sm_index *index, const sm_loaded_object *object,
                              sm_loaded_module *loaded, sm_error *err)
{
    sm_module *module = &loaded->object.module;
    object_source from = {{.arch = index->registry.arch,
                           .options = &index->options,
                           .sections = loaded->maps,
                           .section_count = loaded->map_count,
                           .origin = object->bias,
                           .is_linked = true,
                           .lends_sections = object->lends_maps,
                           .check_calls = object->is_code_readable,
                           .resolve = resolve,
                           .find_function = find_function},
                          object,
                          &loaded->object};
    sm_compilation compilation = {.source = &from.source};
    sm_status status = sm_module_compile(module, &compilation, err);
    if (status == SM_OK)
        status = make_ready(index, object, loaded, &compilation.listed, NULL, err);
    sm_compilation_fini(&compilation);
    return status;
}

static sm_status find_safepoints(sm_index *index, const sm_loaded_object *object,
                                 sm_loaded_module *loaded, sm_error *err)
{
    if (!object->has_room) {
        SM_TRY(read_sections(index, object, loaded, err));
        return compile_maps(index, object, loaded, err);
    }
    const sm_prebuilt *prebuilt;
    loaded->identity = sm_loaded_identity(object, NULL, 0);
    sm_status status = sm_use_prebuilt_index(index, object, &loaded->object, &prebuilt, err);
    if (status != SM_OK) {
        sm_error_prefix(err, "%s: ", object->name);
        return status;
    }
    sm_bytes globals = {sm_pointer(object->bias + prebuilt->globals.start), prebuilt->globals.size};
    SM_TRY(sm_module_copy_globals(&loaded->object.module, globals, err));
    loaded->has_unknown_globals &= prebuilt->version == 1;
    return make_ready(index, object, loaded, NULL, prebuilt, err);
}

/* An object that is refused or unchecked is published all the same, so that its frames fail. */
static sm_status install(sm_index *index, const sm_loaded_object *object, sm_loaded_module *loaded,
                         sm_error *err)
{
    sm_module *module = &loaded->object.module;
    SM_TRY(sm_module_add_range(module, sm_span_between(object->code_start, object->code_end), NULL,
                               err));
    sm_bytes id = object->build_id;
    if (index->recorder && id.size) {
        void *copy = malloc(id.size);
        if (!copy)
            return SM_OUT_OF_MEMORY(err);
        loaded->build_id = (sm_bytes){memcpy(copy, id.data, id.size), id.size};
    }

    sm_error problem;
    if (find_safepoints(index, object, loaded, &problem) != SM_OK)
        SM_TRY(sm_module_refuse(module, &problem, err));
    return sm_index_publish_loaded(index, module, err);
}

static void destroy_loaded(sm_retiree *retiree)
{
    sm_loaded_module *loaded = SM_CONTAINER(retiree, sm_loaded_module, object.module.retiree);
    free((void *)loaded->build_id.data);
    free(loaded->maps);
    sm_module_destroy(retiree);
}

static sm_status add_object(sync_pass *pass, const sm_loaded_object *object)
{
    sm_loaded_module *loaded =
        (sm_loaded_module *)sm_object_module_create(sizeof *loaded, object->name, object->bias);
    if (!loaded)
        return SM_OUT_OF_MEMORY(pass->err);
    sm_module *module = &loaded->object.module;
    module->retiree.destroy = destroy_loaded;
    module->managed = object->managed;
    loaded->object.fingerprint = object->fingerprint;
    loaded->object.first_frames = object->first_frames;
    if (object->may_close_this_library) /* A mark would then lead to code that is gone. */
        sm_forbid_marks();
    loaded->has_unknown_globals = object->has_globals;
    loaded->seen_in_sync = pass->index->synced.serial;

    sm_status status = install(pass->index, object, loaded, pass->err);
    if (status != SM_OK)
        destroy_loaded(&module->retiree);
    else if (module->problem && loaded->is_worth_retrying)
        pass->is_complete = false;
    return status;
}

static bool still_describes(const sync_pass *pass, const sm_range *range,
                            const sm_loaded_object *object)
{
    const sm_loaded_module *loaded = (const sm_loaded_module *)range->module;
    if (range->start != object->code_start || range->end != object->code_end ||
        (loaded->object.module.problem && loaded->is_worth_retrying))
        return false;
    if (!pass->any_unloaded)
        return true;
    /* The file of an unchecked one may be back, if it was reloaded. */
    return !loaded->object.module.problem &&
           loaded->identity == sm_loaded_identity(object, loaded->maps, loaded->map_count);
}

/* A relay says that its call cannot catch, which need not hold of the next code in this place. */
static void forget_object(sm_index *index, sm_module *module)
{
    sm_index_retire_loaded(index, module);
    if (index->has_left_marks)
        sm_free_relays(&index->registry, module, index->owner);
}

static void follow_object(sm_object_visitor *visitor, const sm_loaded_object *object)
{
    sync_pass *pass = (sync_pass *)visitor;
    sm_index *index = pass->index;
    if (!object->is_ready) {
        pass->is_complete = false;
        return;
    }
    sm_range *range;
    while (
        (range = sm_first_range(&index->registry.loaded, object->code_start, object->code_end))) {
        if (still_describes(pass, range, object)) {
            ((sm_loaded_module *)range->module)->seen_in_sync = index->synced.serial;
            return;
        }
        forget_object(index, range->module);
    }
    /* One failure does not stop the pass, which must still find out what is gone. */
    sm_status status = add_object(pass, object);
    pass->new_count++;
    pass->status = status == SM_OK ? pass->status : status;
}

static bool has_loader_changed(sm_object_visitor *visitor, sm_loader_counts counts)
{
    sync_pass *pass = (sync_pass *)visitor;
    sm_index *index = pass->index;
    pass->counts = counts;
    pass->any_unloaded |= counts.unloads != index->synced.counts.unloads;
    pass->has_changes = !index->synced.is_complete || pass->any_unloaded ||
                        counts.loads != index->synced.counts.loads;
    if (pass->has_changes) {
        sm_globals_forget_loaded(&index->globals, &index->registry);
        pass->end_of_list = counts.find_end_of_list ? counts.find_end_of_list() : NULL;
    }
    return pass->has_changes;
}

static void finish_pass(sync_pass *pass)
{
    sm_index *index = pass->index;
    if (pass->any_unloaded && index->verifier)
        sm_verifier_forget_code(index->verifier);
    index->synced.refused = NULL;
    SM_FOR_EACH (sm_module, module, &index->registry.loaded_modules) {
        if (((sm_loaded_module *)module)->seen_in_sync != index->synced.serial)
            forget_object(index, module);
        else if (module->problem && module->problem->status != SM_ERR_UNCHECKED)
            index->synced.refused = module;
    }
    if (pass->status == SM_OK)
        pass->status =
            sm_globals_merge_loaded(&index->globals, &index->registry,
                                    pass->is_complete ? pass->end_of_list : NULL, pass->err);
    index->synced.is_complete = pass->is_complete && pass->status == SM_OK;
    index->synced.counts = pass->counts;
}

/* Code from the pass may call only leaves. Its note shows that the empty map is all there was. */
static bool has_map(const sm_index *index)
{
    if (index->tables.count)
        return true;
    SM_FOR_EACH (const sm_module, module, &index->registry.loaded_modules) {
        if (module->managed.size && !module->problem &&
            (((const sm_loaded_module *)module)->map_count || module->safepoints.is_prebuilt))
            return true;
    }
    return false;
}

static sm_status explain_empty_index(const sm_index *index, sm_error *err)
{
    if (index->options.flags & SM_INDEX_NO_FILES)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                       "no statepoint has been added, and with SM_INDEX_NO_FILES a sync finds "
                       "only a prebuilt index; add the maps first");
    SM_FOR_EACH (const sm_module, module, &index->registry.loaded_modules) {
        if (module->problem)
            return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                           "no statepoint was found, and %s is unchecked: %s", module->name,
                           module->problem->message);
        if (module->safepoints.site_count)
            return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                           "no loaded object has a statepoint: the map of %s holds only stackmaps "
                           "and patchpoints, which give no roots; " SM_REWRITE_REMEDY,
                           module->name);
    }
    return SM_FAIL(err, SM_ERR_NO_MAP, 0, "no loaded object has a stack map; " SM_NO_MAP_CAUSES);
}

/* A scan takes no lock, so it cannot look at the modules. */
sm_status sm_index_explain_no_map(const sm_index *index, sm_error *err)
{
    return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                   "the index has never had a stack map, so a scan would find no roots; %s; if a "
                   "JIT will add the first, set SM_INDEX_MAP_COMES_LATER",
                   index->was_synced ? SM_NO_MAP_CAUSES : "call sm_index_sync first");
}

sm_status sm_index_sync(sm_index *index, sm_error *err)
{
    SM_HOLD(&index->registry.lock);
    sync_pass pass = {{has_loader_changed, follow_object}, index, .is_complete = true, .err = err};
    index->synced.serial++;
    sm_visit_loaded_objects(&pass.visitor);
    /* With dlmopen, glibc's count of unloads can stand still. A load that was not seen shows that.
     */
    if (pass.has_changes && !pass.any_unloaded && index->was_synced &&
        (!index->synced.is_complete ||
         pass.new_count != pass.counts.loads - index->synced.counts.loads)) {
        pass.any_unloaded = true;
        index->synced.serial++;
        sm_visit_loaded_objects(&pass.visitor);
    }
    if (pass.has_changes)
        finish_pass(&pass);
    sm_windows_trim(&index->tables, &index->registry.epoch);
    sm_epoch_reclaim(&index->registry.epoch);

    index->was_synced = true;
    if (index->lacks_map && has_map(index))
        index->lacks_map = false;
    SM_TRY(pass.status);
    if (index->synced.refused)
        return sm_error_copy(err, index->synced.refused->problem);
    if (index->options.flags & SM_INDEX_REQUIRE_MAP && !has_map(index))
        return explain_empty_index(index, err);
    return SM_OK;
}
