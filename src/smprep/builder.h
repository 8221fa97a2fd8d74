/* Compiles a file's map into the parts of a prebuilt index. */
#ifndef SM_SMPREP_BUILDER_H
#define SM_SMPREP_BUILDER_H

#include "compile/compile.h"
#include "inspect/file_module.h"
#include "smprep/job.h"

typedef struct builder {
    sm_observer observer;
    sm_observer *next; /* It is told all that this is. */
    sm_file_module file;
    sm_compilation compilation;
    uint16_t flags; /* The header's. */
    sm_output stack_sizes;
    uint64_t last_sized; /* The key of the last function in `stack_sizes`. */
} builder;

/*
 * The table and the stack sizes fit `wanted_size` if they can; 0 stands for any size. A refusal
 * goes to `next`, and is no failure here. The builder must not move, and needs a fini even after a
 * failure.
 */
sm_status build_index(builder *self, const sm_object *object, const reading *options,
                      sm_observer *next, size_t wanted_size, sm_error *err);
void builder_fini(builder *self);

uint64_t hash_of_reading(const reading *options);

#endif
