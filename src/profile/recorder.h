/*
 * The counts that go to one file. A recorder lasts as long as the process, so that unloaded modules
 * and destroyed indexes stay in the file, and every index that names the file shares it.
 */
#ifndef SM_PROFILE_RECORDER_H
#define SM_PROFILE_RECORDER_H

#include "registry/registry.h"

/* Makes the registry count for the file that `pattern` names. */
sm_status sm_recorder_attach(sm_registry *registry, const char *pattern, sm_error *err);

/* These need an attached registry. The second also writes the file. */
sm_status sm_recorder_write(sm_registry *registry, sm_error *err);
void sm_recorder_detach(sm_registry *registry);

#endif
