/* A table's sites while they are being gathered, in any order. A zeroed draft is empty. */
#ifndef SM_TABLE_SITE_DRAFT_H
#define SM_TABLE_SITE_DRAFT_H

#include "table/sites.h"

typedef struct sm_site_draft {
    sm_output bodies; /* Each site's bytes, but for its key. */
    SM_VECTOR(struct sm_site_body) sites;
    sm_output values; /* Those of the site that is being added. */
} sm_site_draft;

/* A record that is to be a site. */
typedef struct sm_new_site {
    uint32_t key;
    uint64_t stack_size;
    const sm_record *record;
    const sm_statepoint *statepoint; /* NULL for any other kind. */
    const sm_blob *blob;
    bool is_lent;
    uint32_t blob_number;
    bool keeps_positions;
} sm_new_site;

sm_status sm_site_draft_add(sm_site_draft *draft, const sm_new_site *site, sm_error *err);

/* Sorts the sites, and writes their list to the empty `out`. Returns their arrays' words. */
uint64_t sm_site_draft_write(sm_site_draft *draft, sm_output *out);

void sm_site_draft_fini(sm_site_draft *draft);

#endif
