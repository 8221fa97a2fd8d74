/* Laying entries out in buckets, and a whole table in its block. */
#ifndef SM_TABLE_BUILD_H
#define SM_TABLE_BUILD_H

#include "table/encoder.h"

/* Up to this many entries, a table that scans use is *sparse*: nearly each is in its own slot. */
#define SM_MOST_SPARSE_ENTRIES 1024
#define SM_FIRST_MULTIPLIER 0x9e3779b1U

/* For a sparse table it is a power of two. */
uint32_t sm_buckets_for(size_t entries, bool may_be_sparse);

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
} sm_table_draft;

/* Equal drafts give equal bytes. free() releases `*table`. */
sm_status sm_table_build(const sm_table_draft *draft, bool may_be_sparse, sm_table **table,
                         sm_error *err);

void sm_table_draft_fini(sm_table_draft *draft);

#endif
