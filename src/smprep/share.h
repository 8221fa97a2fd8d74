/* An object's *share* is the part of the linked file's room that it brings. */
#ifndef SM_SMPREP_SHARE_H
#define SM_SMPREP_SHARE_H

#include "object/object.h"
#include "smprep/job.h"
#include "table/build.h"
#include "table/prebuilt.h"

/* What every index needs, however little it holds. The linker keeps one of these. */
#define COMMON_SHARE_SIZE (sizeof(sm_prebuilt) + SM_EMPTY_TABLE_SIZE)

/* Writes the object's share, to the empty `out`. */
sm_status write_share(const sm_object *object, const reading *options, sm_output *out,
                      sm_error *err);

/* How many blobs the objects had, by the shares in a room that is not yet filled. */
uint64_t blobs_in_shares(sm_bytes room);

#endif
