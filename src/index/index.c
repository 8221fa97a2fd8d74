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
    sm_part *parts = module->safepoints.parts;
    size_t count = module->safepoints.part_count;
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < count; i++) {
        if (!parts[i].table->safepoint_count)
            continue;
        parts[i].for_scans =
            sm_scan_table_for(&parts[i], sm_object_of(module)->fingerprint.witness);
        is_whole = parts[i].for_scans;
    }
    if (is_whole)
        sm_registry_publish(&index->registry, module);
    for (size_t i = 0; i < count; i++) {
        sm_scan_table *table = parts[i].for_scans;
        if (table && is_whole)
            sm_scan_table_publish(&index->tables, &index->registry.epoch, table, NULL);
        else if (table)
            table->retiree.destroy(&table->retiree);
    }
    return is_whole ? SM_OK : SM_OUT_OF_MEMORY(err);
}

/* The module goes first, since readers come to its scan tables through it. */
void sm_index_retire_loaded(sm_index *index, sm_module *module)
{
    sm_registry_retire(&index->registry, module);
    for (size_t i = 0; i < module->safepoints.part_count; i++) {
        sm_scan_table *table = module->safepoints.parts[i].for_scans;
        if (table)
            sm_scan_table_retire(&index->tables, &index->registry.epoch, table);
    }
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
