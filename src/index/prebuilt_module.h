/* Takes a loaded object's safepoints from its prebuilt index, in place of a map. */
#ifndef SM_INDEX_PREBUILT_MODULE_H
#define SM_INDEX_PREBUILT_MODULE_H

#include "index/index.h"
#include "table/prebuilt.h"

/*
 * Fills the module's safepoints and unwind table, and opens no file. `*prebuilt` is valid while the
 * object is loaded.
 */
sm_status sm_use_prebuilt_index(const sm_index *index, const sm_loaded_object *object,
                                sm_object_module *loaded, const sm_prebuilt **prebuilt,
                                sm_error *err);

#endif
