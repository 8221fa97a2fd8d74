/* One object or linked file that smprep is rewriting. */
#ifndef SM_SMPREP_JOB_H
#define SM_SMPREP_JOB_H

#include "base/output.h"

#include <stackmap/index.h>

/* The records whose IDs lie in [low, high] are of this class. */
typedef struct id_range {
    uint64_t low, high, class;
} id_range;

/* What sm_index_options would say of how records are read, and smprep's own options. */
typedef struct reading {
    uint32_t flags;
    SM_VECTOR(id_range) ids; /* The last that holds an ID counts. */
    SM_VECTOR(const char *) allowed;
    uint64_t extra_room;
} reading;

typedef struct job {
    const reading *options;
    const char *name;
    uint8_t *data; /* Private to this process. */
    size_t size;

    /* The result: `grown` if that is not empty, and otherwise `data`. */
    bool is_changed;
    sm_output grown;
    sm_bytes new_note;  /* In `data`: what changed in the note that leads to the room. */
    sm_bytes new_index; /* In `data`, if all else that changed is that an empty room was filled. */
} job;

typedef sm_status job_fn(job *work, sm_error *err);

job_fn prepare_coff_object, compact_object, index_file;

/* Does `each` for every object of an archive, or for the file itself if it is no archive. */
sm_status rewrite_objects(job *work, job_fn *each, sm_error *err);

#endif
