#ifndef SM_INSPECT_PROFILE_READER_H
#define SM_INSPECT_PROFILE_READER_H

#include "profile/profile_file.h"

/* Each owns its name, key and safepoints. */
typedef SM_VECTOR(sm_profile_module) sm_profile_modules;

/* Appends the file's modules, some of them even after a failure. A key may come more than once. */
sm_status sm_read_profile(sm_bytes file, sm_profile_modules *modules, sm_error *err);

void sm_profile_module_fini(sm_profile_module *module);

#endif
