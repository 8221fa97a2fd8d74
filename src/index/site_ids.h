/* Finding a part's sites by ID. Few programs ask, so the order by ID is made on first use. */
#ifndef SM_INDEX_SITE_IDS_H
#define SM_INDEX_SITE_IDS_H

#include "table/safepoints.h"

typedef struct sm_id_search {
    sm_site_list sites;
    /* NULL if there was no memory for it; then every site is tried. */
    const struct sm_site_id *order;
    uint64_t id;
    size_t next;
} sm_id_search;

/* Any number of threads may search at once. */
sm_id_search sm_search_ids(sm_part *part, uint64_t id);

/* Gives the sites in order of address. */
bool sm_next_with_id(sm_id_search *search, sm_site_record *site);

#endif
