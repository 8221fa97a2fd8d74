/* What a linked file's calls name, where they lead through its PLT or GOT. */
#ifndef SM_NAMES_CALLEES_H
#define SM_NAMES_CALLEES_H

#include "object/object.h"

/* A zeroed one is empty. */
typedef struct sm_imports {
    SM_VECTOR(sm_reference) slots; /* By place. */
    bool is_read, is_out_of_memory;
} sm_imports;

/* Gives the import's name, or else NULL and the address called. That is 0 if it is not known. */
const char *sm_find_callee(sm_imports *imports, const sm_object *object, uint64_t return_address,
                           uint64_t *address);

#endif
