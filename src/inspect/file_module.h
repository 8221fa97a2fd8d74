/* A file as registration needs it, in place of an object loaded in this process. */
#ifndef SM_INSPECT_FILE_MODULE_H
#define SM_INSPECT_FILE_MODULE_H

#include "compile/source.h"
#include "object/object.h"
#include "table/prebuilt.h"

typedef struct sm_file_module {
    sm_source source;
    sm_index_options options;
    const sm_object *object;
    uint64_t bias;
    SM_VECTOR(sm_bytes) maps;       /* As a rule, as they are in the file. */
    SM_VECTOR(uint8_t *) relocated; /* For each, its function tables with their true addresses. */
    size_t last_map;
    sm_contents eh_frame;
    sm_memory image; /* Of a PE or Mach-O file. */
    sm_unwind_table unwind;
    uint64_t work_left;
} sm_file_module;

/* If smprep --index has filled the object's room, checks all of that index, and keeps it. */
sm_status sm_object_read_index(sm_object *object, sm_error *err);

/* NULL unless one was read. */
static inline const sm_prebuilt *sm_object_prebuilt(const sm_object *object)
{
    return (const sm_prebuilt *)object->prebuilt.data;
}

/* The unwind data is read only if there is an arch. It must not move, and needs a fini even
 * after a failure. */
sm_status sm_file_module_init(sm_file_module *module, const sm_object *object, uint64_t bias,
                              sm_error *err);
void sm_file_module_fini(sm_file_module *module);

/* For reading only: every record of a statepoint's shape is one, and no root needs a handler. */
sm_index_options sm_reading_options(void);

#endif
