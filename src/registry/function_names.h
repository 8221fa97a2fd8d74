/* The names of one module's functions, by address. It is one block, for free(). */
#ifndef SM_REGISTRY_FUNCTION_NAMES_H
#define SM_REGISTRY_FUNCTION_NAMES_H

#include "base/common.h"

#include <stackmap/index.h>

typedef struct sm_function_names {
    size_t size, count;
    sm_function_name items[]; /* In order of address, as debuggers read them. The texts follow. */
} sm_function_names;

/* NULL when out of memory. Of two names for one address, a search finds the earlier. */
sm_function_names *sm_function_names_copy(const sm_function_name *given, size_t count);

/* NULL if no function starts there. `names` may be NULL. */
const char *sm_function_names_find(const sm_function_names *names, uint64_t start);

#endif
