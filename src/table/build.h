/* Laying entries out in buckets, and a whole table in its block. */
#ifndef SM_TABLE_BUILD_H
#define SM_TABLE_BUILD_H

#include "table/encoder.h"
#include "table/site_draft.h"

/* Up to this many entries, a table that scans use is *sparse*: nearly each is in its own slot. */
#define SM_MOST_SPARSE_ENTRIES 1024
#define SM_FIRST_MULTIPLIER 0x9e3779b1U

/* For a table that scans use. If that is sparse, it is a power of two. */
uint32_t sm_buckets_for_scans(size_t entries);

/* Code at a regular stride can fall into few buckets. Chance alone passes a tenth of this many. */
static inline bool sm_is_heaped(size_t buckets_passed, size_t entries)
{
    return buckets_passed > 2 * entries + 64;
}

/* Fills the view's slots, and changes its multiplier if that heaps them. Returns buckets passed. */
size_t sm_fill_buckets(sm_table_view *view, const sm_entry *entries, size_t count);

/* What a table is made from. A zeroed one is empty. */
typedef struct sm_table_draft {
    sm_encoder encoder;
    SM_VECTOR(sm_entry) entries;   /* In order of key, each key once. */
    SM_VECTOR(uint32_t) functions; /* Likewise. */
    sm_site_draft sites;
} sm_table_draft;

/*
 * Equal drafts give equal bytes. If fuller buckets bring the block within `wanted_size`, it gets
 * them. sm_free_for_scans() releases `*table`, even after a failure.
 */
sm_status sm_table_build(sm_table_draft *draft, size_t wanted_size, sm_table **table,
                         sm_error *err);

/* The size of a table that has nothing in it, with all its padding. */
#define SM_EMPTY_TABLE_SIZE (3 * SM_CACHE_LINE + SM_LAYOUTS_SLACK + 16)

/* About the most by which a table grows if this one's contents join it. */
size_t sm_table_share(const sm_table *table);

void sm_table_draft_fini(sm_table_draft *draft);

#endif
