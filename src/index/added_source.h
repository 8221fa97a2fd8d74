/* Added code as a source for the compiler of maps: whose each function is, and its unwind data. */
#ifndef SM_INDEX_ADDED_SOURCE_H
#define SM_INDEX_ADDED_SOURCE_H

#include "index/index.h"
#include "os/unwinders.h"

typedef struct sm_added_source {
    sm_source source;
    sm_registry *registry;
    const sm_code *code;
    sm_bytes map;
    bool has_given; /* Unwind data. */
    sm_unwind_table given;
    sm_unwinders unwinders;
    uint64_t mapped_start, mapped_end; /* The last memory that was seen to be mapped. */
    uint64_t skipped; /* A function that a loaded object's own map describes, or 0. */
} sm_added_source;

/* It needs a fini even after a failure. */
sm_status sm_added_source_init(sm_added_source *added, sm_index *index, const sm_code *code,
                               sm_error *err);
void sm_added_source_fini(sm_added_source *added);

/* Looks in the given unwind data, or else wherever else it may be. Needs the lock held. */
sm_status sm_added_source_find_entry(const sm_added_source *added, sm_code_address address,
                                     sm_unwind_entry *entry, sm_error *err);

#endif
