#ifndef SM_OBJECT_MAPPED_FILE_H
#define SM_OBJECT_MAPPED_FILE_H

#include "base/error.h"
#include "base/memory.h"

/* Maps a regular file for reading. The path may come from another file, so nothing else opens. */
sm_status sm_map_file(const char *path, sm_bytes *bytes, sm_error *err);

/* Empty bytes are allowed. */
void sm_unmap_file(sm_bytes bytes);

#endif
