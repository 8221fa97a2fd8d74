/* The functions of a module's blobs, each with its records. */
#ifndef SM_COMPILE_FUNCTIONS_H
#define SM_COMPILE_FUNCTIONS_H

#include "compile/source.h"
#include "format/layout.h"

/* One function as one blob describes it. A linker can leave several for one address. */
typedef struct sm_map_function {
    uint64_t address, stack_size;
    const uint8_t *records;
    uint32_t first_index, record_count;
    uint32_t last_offset; /* The greatest of its records' instruction offsets. */
    uint32_t blob, number_in_blob;
} sm_map_function;

/* A zeroed one is empty. */
typedef struct sm_function_list {
    SM_VECTOR(sm_blob) blobs;
    SM_VECTOR(sm_map_function) functions; /* In order of address. */
    size_t record_count;
} sm_function_list;

/* The list needs a fini even after a failure. */
sm_status sm_list_functions(sm_function_list *list, sm_source *source, sm_error *err);
void sm_function_list_fini(sm_function_list *list);

/* How many descriptions from `functions[first]` on are of one address. */
size_t sm_count_copies(const sm_function_list *list, size_t first);

static inline const sm_blob *sm_blob_of(const sm_function_list *list, const sm_map_function *owner)
{
    return &list->blobs.items[owner->blob];
}

/* Goes through one function's records. */
typedef struct sm_record_iterator {
    sm_record record;
    uint32_t left;
} sm_record_iterator;

/* The iterator is at the first record. There is always one. */
sm_record_iterator sm_records_of(const sm_function_list *list, const sm_map_function *owner);

SM_INLINE bool sm_next_record(sm_record_iterator *records)
{
    if (!records->left)
        return false;
    records->left--;
    sm_step_in_function(&records->record);
    return true;
}

#endif
