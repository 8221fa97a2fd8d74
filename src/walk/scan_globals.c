#include "walk/batch.h"

/* Another thread's dlclose may be freeing that word. What is read is then only a reason to sync. */
static __attribute__((no_sanitize("address", "thread"))) bool
is_current(const sm_loaded_globals *loaded)
{
    if (!loaded || !loaded->end_of_list)
        return false;
    for (size_t i = 0; i < loaded->closable_count; i++) {
        if (!sm_is_still_loaded(loaded->closable[i].fingerprint, loaded->closable[i].address))
            return false;
    }
    return !*(const volatile uintptr_t *)loaded->end_of_list;
}

static sm_status visit_runs(const sm_index *index, const sm_listed_run *runs, size_t count,
                            sm_visit_fn *visit, void *data, sm_error *err)
{
    sm_visit_object_fn *visit_object = index->options.visit_object;
    for (const sm_listed_run *run = runs; count--; run++) {
        if (run->has_objects && !visit_object)
            return SM_FAIL(err, SM_ERR_NO_HANDLER, run->first,
                           "a global is a stack object; set visit_object in sm_index_options");
        for (uint64_t i = 0; visit && run->has_objects && i < run->count; i++)
            visit_object(sm_pointer(run->first + i * run->stride), data);
        if (visit && !run->has_objects)
            sm_visit_run(*run, visit, data);
    }
    return SM_OK;
}

sm_status sm_scan_globals(sm_index *index, sm_visit_fn *visit, void *data, sm_error *err)
{
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    const sm_loaded_globals *loaded = index->globals.loaded;
    for (bool is_known = is_current(loaded); !is_known; is_known = loaded) {
        SM_TRY(sm_index_sync(index, err));
        loaded = index->globals.loaded;
    }
    if (loaded->unknown)
        return SM_FAIL(err, SM_ERR_UNCHECKED, 0, "%s has globals, and their list was not found: %s",
                       loaded->unknown->name,
                       loaded->unknown->problem
                           ? loaded->unknown->problem->message
                           : "with SM_INDEX_NO_FILES, give it a prebuilt index from this release's "
                             "smprep");
    SM_TRY(visit_runs(index, loaded->runs, loaded->run_count, visit, data, err));
    for (const sm_globals_link *link = index->globals.added; link; link = link->next)
        SM_TRY(
            visit_runs(index, link->module->globals, link->module->global_count, visit, data, err));
    return SM_OK;
}
