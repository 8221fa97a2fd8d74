#ifndef SM_OS_REPLACE_FILE_H
#define SM_OS_REPLACE_FILE_H

#include "base/error.h"
#include "base/memory.h"

#include <sys/types.h>

/* Sets errno if it returns false. */
bool sm_write_all(int fd, sm_bytes content);

/* A kind of output. A file that is neither empty nor of that kind is never replaced. */
typedef struct sm_output_kind {
    const char *name; /* With its article. */
    /* `start` is the first bytes of the file that is there. */
    bool (*recognises)(sm_bytes start, sm_bytes content);
    bool is_rebuildable; /* Then the writer does not wait for the disk. */
    mode_t mode;         /* Of a new file, less the umask. */
} sm_output_kind;

/* Whether sm_replace_file() is likely to work. */
sm_status sm_can_replace_file(const char *path, const sm_output_kind *kind, sm_error *err);

/* Atomically, and through a symbolic link. The file keeps its mode, and its owner if it can. */
sm_status sm_replace_file(const char *path, const sm_output_kind *kind, sm_bytes content,
                          sm_error *err);

bool sm_is_absolute_path(const char *path);

/* For each system's own file. The second is for a file that is there, and not empty. */
sm_status sm_cannot_write(const char *path, const char *cause, sm_error *err);
sm_status sm_check_output_kind(const char *path, const sm_output_kind *kind, sm_bytes content,
                               sm_error *err);

#endif
