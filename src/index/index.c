/* What an index of this process and one of a file or another process have in common. */
#include "index/index.h"

sm_index *sm_index_allocate(const sm_arch *arch, const sm_index_options *options)
{
    sm_index *index = sm_allocate_for_scans(sizeof *index);
    if (!index)
        return NULL;
    memset(index, 0, sizeof *index);
    index->options = *options;
    index->generation = 1;
    index->kernel = SM_KERNEL_STEPPER;
    sm_registry_init(&index->registry, arch);
    return index;
}

void sm_index_free(sm_index *index)
{
    sm_scan_tables_retire_all(&index->tables, &index->registry.epoch);
    sm_registry_fini(&index->registry);
    sm_free_for_scans(index);
}

sm_status sm_index_publish_loaded(sm_index *index, sm_module *module, sm_error *err)
{
    /* They are all made first, as no scan may see one whose module is then given up. */
    const sm_safepoints *safepoints = &module->safepoints;
    sm_retiree *made = NULL;
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < safepoints->part_count; i++) {
        if (!safepoints->parts[i].table->safepoint_count)
            continue;
        sm_scan_table *table = sm_scan_table_for(&safepoints->parts[i]);
        is_whole = table;
        if (table) {
            table->witness = module->fingerprint.witness;
            table->retiree.next = made;
            made = &table->retiree;
        }
    }
    if (is_whole)
        sm_registry_publish(&index->registry, module);
    for (sm_retiree *next; made; made = next) {
        next = made->next;
        if (is_whole)
            sm_scan_table_publish(&index->tables, &index->registry.epoch,
                                  SM_CONTAINER(made, sm_scan_table, retiree), NULL);
        else
            made->destroy(made);
    }
    return is_whole ? SM_OK : SM_OUT_OF_MEMORY(err);
}

void sm_index_retire_loaded(sm_index *index, sm_module *module)
{
    for (size_t i = 0; i < module->safepoints.part_count; i++) {
        const sm_part *part = &module->safepoints.parts[i];
        sm_return_address first = {part->view.base + part->table->first_key};
        if (part->table->safepoint_count)
            sm_scan_table_retire(&index->tables, &index->registry.epoch,
                                 sm_scan_table_at(&index->tables.loaded, first));
    }
    sm_registry_retire(&index->registry, module);
    sm_index_forget_frames(index, module);
}

void sm_index_forget_frames(sm_index *index, const sm_module *module)
{
    if (module->has_cached_frames)
        index->generation++;
}

void sm_index_measure(sm_index *index, sm_index_stats *stats)
{
    sm_registry *registry = &index->registry;
    SM_HOLD(&registry->lock);
    sm_index_stats ours = {
        .size = stats->size,
        .safepoints = index->tables.count,
        .bytes = sizeof *index + index->tables.bytes + registry->epoch.retired_bytes,
        .kernel = index->options.kernel,
    };
    const sm_list *lists[] = {&registry->loaded_modules, &registry->added_modules};
    for (size_t i = 0; i < SM_COUNT(lists); i++) {
        SM_FOR_EACH (const sm_module, module, lists[i]) {
            ours.modules++;
            ours.unchecked_modules += module->problem != NULL;
            ours.layouts += module->safepoints.layout_count;
            ours.bytes += module->retiree.bytes;
        }
    }
    if (stats->size == sizeof ours)
        *stats = ours;
}
