#ifndef SM_INDEX_LOADED_NAMES_H
#define SM_INDEX_LOADED_NAMES_H

#include "index/index.h"

/* Gives a loaded module the names in its file. After a failure that may pass, it still has none. */
void sm_read_loaded_names(sm_index *index, sm_module *module);

#endif
