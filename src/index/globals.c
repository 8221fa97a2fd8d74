#include "index/globals.h"

#include "index/loaded_module.h"

void sm_globals_forget_loaded(sm_globals *globals, sm_registry *registry)
{
    sm_loaded_globals *old = atomic_exchange(&globals->loaded, NULL);
    if (old)
        sm_epoch_retire(&registry->epoch, &old->retiree);
}

static int by_first_then_count(const void *left, const void *right)
{
    const sm_listed_run *a = left, *b = right;
    return a->first != b->first ? SM_COMPARE(a->first, b->first) : SM_COMPARE(a->count, b->count);
}

/* Of a weak variable's definitions, the one that was chosen is at least as long as the shortest. */
static void keep_each_run_once(sm_loaded_globals *merged)
{
    sm_sort(merged->runs, merged->run_count, sizeof *merged->runs, by_first_then_count);
    size_t kept = 0;
    for (size_t i = 0; i < merged->run_count; i++) {
        if (!kept || merged->runs[i].first != merged->runs[kept - 1].first)
            merged->runs[kept++] = merged->runs[i];
    }
    merged->run_count = kept;
}

static void free_merged(sm_retiree *retiree)
{
    free(SM_CONTAINER(retiree, sm_loaded_globals, retiree));
}

sm_status sm_globals_merge_loaded(sm_globals *globals, sm_registry *registry,
                                  const uintptr_t *end_of_list, sm_error *err)
{
    size_t runs = 0, closable = 0;
    SM_FOR_EACH (const sm_module, module, &registry->loaded_modules) {
        runs += module->global_count;
        closable += sm_object_of(module)->fingerprint.place != 0;
    }
    size_t size =
        sizeof(sm_loaded_globals) + runs * sizeof(sm_listed_run) + closable * sizeof(sm_closable);
    sm_loaded_globals *merged = malloc(size);
    if (!merged)
        return SM_OUT_OF_MEMORY(err);
    *merged = (sm_loaded_globals){{.destroy = free_merged, .bytes = size},
                                  end_of_list,
                                  .closable = (sm_closable *)(merged->runs + runs)};
    SM_FOR_EACH (const sm_module, module, &registry->loaded_modules) {
        for (size_t i = 0; i < module->global_count; i++)
            merged->runs[merged->run_count++] = module->globals[i];
        sm_fingerprint fingerprint = sm_object_of(module)->fingerprint;
        if (fingerprint.place)
            merged->closable[merged->closable_count++] =
                (sm_closable){fingerprint, module->ranges->start};
        if (((const sm_loaded_module *)module)->has_unknown_globals)
            merged->unknown = module;
    }
    keep_each_run_once(merged);
    sm_epoch_publish(&registry->epoch, &merged->retiree);
    globals->loaded = merged;
    return SM_OK;
}

void sm_globals_add(sm_globals *globals, sm_globals_link *link, const sm_module *module)
{
    if (!module->global_count)
        return;
    link->module = module;
    link->next = globals->added;
    link->to_this = &globals->added;
    if (link->next)
        link->next->to_this = &link->next;
    globals->added = link;
}

void sm_globals_remove(sm_globals_link *link)
{
    sm_globals_link *next = link->next;
    if (link->to_this)
        *link->to_this = next;
    if (next)
        next->to_this = link->to_this;
}
