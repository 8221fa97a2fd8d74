/* All that is kept of one module's map. It never changes once it is built. */
#ifndef SM_TABLE_SAFEPOINTS_H
#define SM_TABLE_SAFEPOINTS_H

#include "os/memory.h"
#include "table/layout.h"
#include "table/sites.h"

/* A table with its sites. Only code that is spread over more than 2 GB has several parts. */
typedef struct sm_part {
    sm_table_view view;
    sm_table *table;
    sm_site_list sites;
    _Atomic(uint32_t *) sites_by_id; /* Their numbers in that order, once it is needed. */
    size_t first_array_word;
} sm_part;

/* A zeroed one is empty. */
typedef struct sm_safepoints {
    sm_part *parts; /* In order of address. */
    size_t part_count;
    sm_site_blobs blobs;
    size_t count, layout_count, site_count;

    /* Room for the arrays that lookups hand out: the sites', and then each part's. */
    sm_reservation arrays;
} sm_safepoints;

/* The part whose span holds the address, or NULL. */
const sm_part *sm_safepoints_part(const sm_safepoints *all, sm_return_address address);

/* Whether the function in [start, end) has a safepoint. */
bool sm_safepoints_in_function(const sm_safepoints *all, uint64_t start, uint64_t end);

/* The site of the statepoint at this address. False if it has none, or its record is gone. */
bool sm_safepoints_site(const sm_safepoints *all, sm_return_address address, sm_site_record *site);

/* Whether two modules say just the same of the function in [start, end). */
bool sm_safepoints_agree(const sm_safepoints *a, const sm_safepoints *b, const sm_arch *arch,
                         uint64_t start, uint64_t end);

/* Copies what the sites need of the map, so that the map can go. */
sm_status sm_safepoints_copy_sites(sm_safepoints *all, sm_error *err);

sm_status sm_safepoints_reserve_arrays(sm_safepoints *all, sm_error *err);

/* It leaves out the reserved room, which takes memory only as lookups use it. */
size_t sm_safepoints_bytes(const sm_safepoints *all);
void sm_safepoints_fini(sm_safepoints *all);

#endif
