/*
 * A *scan table* is a table as the kernel uses it: with a small cache of the entries that scans
 * have lately needed. Real stacks use few of a program's safepoints, so the cache holds nearly all
 * that the next scan wants, and can be fetched at once when the table itself is cold.
 *
 * A loaded object has one for each part, and readers come to it as to the part's own table: through
 * the registry. Added code shares one for each 2 GB of addresses, its *window*, so that the number
 * of modules costs a scan nothing. A window is only a cache, for the kernel alone.
 */
#ifndef SM_INDEX_SCAN_TABLE_H
#define SM_INDEX_SCAN_TABLE_H

#include "base/list.h"
#include "os/loader.h"
#include "registry/epoch.h"
#include "registry/range_map.h"
#include "table/safepoints.h"

#define SM_CACHE_BITS 10
#define SM_CACHE_ENTRIES (1U << SM_CACHE_BITS)

typedef struct sm_scan_table {
    sm_table_view view;
    /* NULL if the table is no larger. An entry of kind SM_GENERAL here may also mean "absent". */
    _Atomic sm_entry *cache;
    _Atomic uint32_t first_key, last_key; /* No key lies outside these. */
    uint32_t
        sparse_shift;   /* For a sparse table: a key's slot is its hash shifted by this. Else 0. */
    sm_witness witness; /* Its object may have been closed, and another opened in its place. */

    /* The writer's. */
    size_t count;
    struct sm_window *window;
    sm_retiree retiree;
    sm_link link;
    sm_range_node node; /* Only a window's is linked. */
} sm_scan_table;

/* A zeroed one is empty. */
typedef struct sm_scan_tables {
    /* As a rule the largest, which a scan tries first. The next two are only for fetching early. */
    _Atomic(sm_scan_table *) main;
    _Atomic(const void *) main_cache, main_witness;
    sm_range_map windows;

    /* The writer's. */
    sm_list all;
    size_t count, bytes;
    struct sm_window *to_trim;
} sm_scan_tables;

SM_INLINE _Atomic sm_entry *sm_cache_slot(const sm_scan_table *table, uint32_t key)
{
    return &table->cache[key * table->view.multiplier >> (32 - SM_CACHE_BITS)];
}

static inline sm_scan_table *sm_window_at(sm_scan_tables *tables, sm_return_address address)
{
    sm_range_node *node = sm_range_map_overlap(&tables->windows, address.value, address.value + 1);
    return node ? SM_CONTAINER(node, sm_scan_table, node) : NULL;
}

/* NULL when out of memory. */
sm_scan_table *sm_scan_table_create(sm_table_view view, bool is_sparse);

/* For a loaded object's part, which has a safepoint. A small one gets sparse buckets. */
sm_scan_table *sm_scan_table_for(const sm_part *part, sm_witness witness);

void sm_scan_table_destroy(sm_retiree *table);

/* With `old`, the new table takes its place. */
void sm_scan_table_publish(sm_scan_tables *tables, sm_epoch *epoch, sm_scan_table *table,
                           sm_scan_table *old);
void sm_scan_table_retire(sm_scan_tables *tables, sm_epoch *epoch, sm_scan_table *table);

/* Call it when a published table has grown. */
void sm_scan_table_offer_as_main(sm_scan_tables *tables, sm_scan_table *table);

void sm_scan_tables_retire_all(sm_scan_tables *tables, sm_epoch *epoch);

#endif
