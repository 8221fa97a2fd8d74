#include "index/scan_table.h"

#include "os/memory.h"
#include "table/build.h"

#include <stdlib.h>

sm_scan_table *sm_scan_table_create(sm_table_view view, bool is_sparse)
{
    uint64_t start = view.base + 1;
    size_t slots = sm_table_slot_count(&view);
    size_t cache_at =
        sm_align_up(sizeof(sm_scan_table) + sm_range_links_size(start), SM_CACHE_LINE);
    size_t cache_size =
        is_sparse && slots <= SM_CACHE_ENTRIES ? 0 : SM_CACHE_ENTRIES * sizeof(sm_entry);
    sm_scan_table *table = sm_allocate_for_scans(cache_at + cache_size);
    if (!table)
        return NULL;
    memset(table, 0, cache_at + cache_size);
    table->view = view;
    table->cache = cache_size ? (_Atomic sm_entry *)((char *)table + cache_at) : NULL;
    table->sparse_shift = is_sparse ? 32 - (uint32_t)__builtin_ctzll(slots) : 0;
    table->retiree = (sm_retiree){.destroy = sm_scan_table_destroy, .bytes = cache_at + cache_size};
    table->node = (sm_range_node){start, start + SM_TABLE_SPAN, NULL};
    return table;
}

static void destroy_with_buckets(sm_retiree *table)
{
    sm_free_for_scans(SM_CONTAINER(table, sm_scan_table, retiree)->view.slots);
    sm_scan_table_destroy(table);
}

/* Gives the view sparse buckets with the same entries. False when out of memory. */
static bool spread(sm_table_view *view, size_t count)
{
    sm_table_view dense = *view;
    view->bucket_count = sm_buckets_for_scans(count);
    size_t size = sm_table_slot_count(view) * sizeof(sm_entry);
    if (!(view->slots = sm_allocate_for_scans(size)))
        return false;
    memset(view->slots, 0, size);
    for (size_t slot = 0; count && slot < sm_table_slot_count(&dense); slot++) {
        sm_entry entry = sm_load_entry(&dense.slots[slot]);
        count -= entry != 0;
        if (entry)
            sm_table_insert(view, entry);
    }
    return true;
}

sm_scan_table *sm_scan_table_for(const sm_part *part, sm_witness witness)
{
    const sm_table *own = part->table;
    sm_table_view view = part->view;
    bool is_sparse = own->safepoint_count <= SM_MOST_SPARSE_ENTRIES;
    if (is_sparse && !spread(&view, own->safepoint_count))
        return NULL;
    sm_scan_table *table = sm_scan_table_create(view, is_sparse);
    if (!table) {
        if (is_sparse)
            sm_free_for_scans(view.slots);
        return NULL;
    }
    table->first_key = own->first_key;
    table->last_key = own->last_key;
    table->witness = witness;
    table->count = own->safepoint_count;
    if (is_sparse) {
        table->retiree.destroy = destroy_with_buckets;
        table->retiree.bytes += sm_table_slot_count(&view) * sizeof(sm_entry);
    }
    return table;
}

void sm_scan_table_destroy(sm_retiree *table)
{
    sm_free_for_scans(SM_CONTAINER(table, sm_scan_table, retiree));
}

static void set_main(sm_scan_tables *tables, sm_scan_table *table)
{
    tables->main_cache = !table         ? NULL
                         : table->cache ? (const void *)table->cache
                                        : table->view.slots;
    tables->main_witness = table ? sm_pointer(table->witness.place) : NULL;
    tables->main = table;
}

void sm_scan_table_offer_as_main(sm_scan_tables *tables, sm_scan_table *table)
{
    sm_scan_table *main = tables->main;
    if (!main || table->count > main->count)
        set_main(tables, table);
}

void sm_scan_table_publish(sm_scan_tables *tables, sm_epoch *epoch, sm_scan_table *table,
                           sm_scan_table *old)
{
    tables->count += table->count;
    tables->bytes += table->retiree.bytes;
    sm_epoch_publish(epoch, &table->retiree);
    sm_list_insert(&tables->all, &table->link, NULL);
    if (table->window)
        sm_range_map_link(&tables->windows, &table->node);
    if (old)
        sm_scan_table_retire(tables, epoch, old);
    sm_scan_table_offer_as_main(tables, table);
}

void sm_scan_table_retire(sm_scan_tables *tables, sm_epoch *epoch, sm_scan_table *table)
{
    tables->count -= table->count;
    tables->bytes -= table->retiree.bytes;
    sm_list_remove(&tables->all, &table->link);
    if (table->window)
        sm_range_map_unlink(&tables->windows, &table->node);
    if (tables->main == table)
        set_main(tables, SM_LIST_ITEM(sm_scan_table, tables->all.first));
    sm_epoch_retire(epoch, &table->retiree);
}

void sm_scan_tables_retire_all(sm_scan_tables *tables, sm_epoch *epoch)
{
    SM_FOR_EACH (sm_scan_table, table, &tables->all)
        sm_scan_table_retire(tables, epoch, table);
}
