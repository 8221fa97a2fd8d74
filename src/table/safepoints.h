/* All that is kept of one module's map. It never changes once it is built. */
#ifndef SM_TABLE_SAFEPOINTS_H
#define SM_TABLE_SAFEPOINTS_H

#include "os/memory.h"
#include "table/layout.h"

/* A table, ready for use. Only code that is spread over more than 2 GB has several parts. */
typedef struct sm_part {
    sm_table_view view;
    const sm_table *table;
    struct sm_scan_table *for_scans; /* A loaded object's, if it has a safepoint. */
    sm_site_list sites;
    _Atomic(struct sm_site_id *) sites_by_id; /* Made once it is needed. */
    size_t first_array_word;                  /* Its roots' arrays come first, then its sites'. */
} sm_part;

/* A zeroed one is empty. */
typedef struct sm_safepoints {
    sm_part *parts; /* In order of address. */
    size_t part_count;
    sm_lent_blobs lent;
    size_t count, layout_count, site_count;
    sm_reservation arrays; /* Room for the arrays that lookups hand out. */

    /* The table of a prebuilt index lies in a file's pages, and is not the part's to free. */
    bool is_prebuilt;
    sm_bytes copied_index; /* That of an object which may be closed. */
} sm_safepoints;

/* `parts` has room for one more. It takes the table, even if it fails. */
sm_status sm_safepoints_add_part(sm_safepoints *all, const sm_table *table, uint64_t base,
                                 sm_error *err);

/* The part whose span holds the address, or NULL. */
const sm_part *sm_safepoints_part(const sm_safepoints *all, sm_return_address address);

/* Whether the function in [start, end) has a safepoint. */
bool sm_safepoints_in_function(const sm_safepoints *all, uint64_t start, uint64_t end);

/* The site of the statepoint at this address. False if it has none. */
bool sm_safepoints_site(const sm_safepoints *all, sm_return_address address, sm_site_record *site);

/* Whether two modules say just the same of the function in [start, end). */
bool sm_safepoints_agree(const sm_safepoints *a, const sm_safepoints *b, const sm_arch *arch,
                         uint64_t start, uint64_t end);

sm_status sm_safepoints_reserve_arrays(sm_safepoints *all, sm_error *err);

/* It leaves out a file's pages, and the reserved room, which takes memory only as it is used. */
size_t sm_safepoints_bytes(const sm_safepoints *all);
void sm_safepoints_fini(sm_safepoints *all);

#endif
