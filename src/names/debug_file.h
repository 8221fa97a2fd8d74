/* Finds the file to which an object's debug information was moved. */
#ifndef SM_NAMES_DEBUG_FILE_H
#define SM_NAMES_DEBUG_FILE_H

#include "object/object.h"

#include <stackmap/names.h>

typedef struct sm_debug_file {
    sm_bytes bytes;
    sm_object *object;
    char *path;
} sm_debug_file;

/* Leaves it zeroed if there is none. A file of another build is passed over. */
void sm_debug_file_find(sm_debug_file *found, const sm_object *object,
                        const sm_names_options *options);

/* Likewise for the file to which dwz moved what `holder` has in common with others. */
void sm_debug_file_find_shared(sm_debug_file *found, const sm_object *holder, const char *path,
                               const sm_names_options *options);

void sm_debug_file_close(sm_debug_file *file);

#endif
