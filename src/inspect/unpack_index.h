/* Tools show a stripped, indexed file through a stack map that is rebuilt from its index. */
#ifndef SM_INSPECT_UNPACK_INDEX_H
#define SM_INSPECT_UNPACK_INDEX_H

#include "object/object.h"

/*
 * Makes that map the only one of an object whose index has been read. Roots stand as the index has
 * them: each once, with vectors as lanes.
 */
sm_status sm_object_unpack_index(sm_object *object, sm_error *err);

#endif
