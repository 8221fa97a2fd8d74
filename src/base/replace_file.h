#ifndef SM_BASE_REPLACE_FILE_H
#define SM_BASE_REPLACE_FILE_H

#include "base/error.h"
#include "base/memory.h"

#include <sys/types.h>

/* Sets errno if it returns false. */
bool sm_write_all(int fd, sm_bytes content);

/* Whether sm_replace_file() is likely to work. */
sm_status sm_can_replace_file(const char *path, sm_error *err);

/* Atomically, and through a symbolic link. Only a regular file is replaced. It waits for the disk.
 */
sm_status sm_replace_file(const char *path, sm_bytes content, sm_error *err);

/* Likewise for a file that can be built again: it does not wait, and gives the file `mode`. */
sm_status sm_replace_built_file(const char *path, sm_bytes content, mode_t mode, sm_error *err);

#endif
