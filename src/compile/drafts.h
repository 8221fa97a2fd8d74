/* A module's tables while they are being gathered. */
#ifndef SM_COMPILE_DRAFTS_H
#define SM_COMPILE_DRAFTS_H

#include "compile/compile.h"
#include "table/build.h"

/* What becomes one part. */
typedef struct sm_draft {
    uint64_t base;
    sm_table_draft table;
    bool is_out_of_order;
} sm_draft;

typedef SM_VECTOR(sm_draft) sm_drafts;

/* The draft for this address, made if need be, which can move the others. NULL without memory. */
sm_draft *sm_draft_for(sm_drafts *drafts, const sm_source *source, sm_return_address address);

/* Sorts the draft, and keeps each key once. Returns a key that it had twice, or 0. */
uint32_t sm_draft_sort(sm_draft *draft);

/* Makes the compilation's `safepoints` from the sorted drafts. */
sm_status sm_drafts_finish(sm_drafts *drafts, sm_compilation *job, sm_error *err);

void sm_drafts_fini(sm_drafts *drafts);

#endif
