/* The kernel's name for the file that is mapped at an address. It follows renames and chdir. */
#ifndef SM_OS_LINUX_MAPPED_PATHS_H
#define SM_OS_LINUX_MAPPED_PATHS_H

#include "base/vector.h"

#include <limits.h>

/* The kernel's list is read once, when it is first needed. A zeroed one has not read it. */
typedef struct sm_mapped_paths {
    SM_VECTOR(struct sm_mapped_path) mappings;
    bool was_read;
    char answer[PATH_MAX];
} sm_mapped_paths;

/* For some code. It ends in " (deleted)" if the file is gone, and is NULL if it is not known. */
const char *sm_mapped_path(sm_mapped_paths *paths, uint64_t address, uint64_t end);

void sm_mapped_paths_fini(sm_mapped_paths *paths);

#endif
