/*
 * The counts that go to one file. A recorder lasts as long as the process, so that unloaded modules
 * and destroyed indexes stay in the file, and every index that names the file shares it.
 */
#ifndef SM_PROFILE_RECORDER_H
#define SM_PROFILE_RECORDER_H

#include "profile/counters.h"

typedef struct sm_recorder sm_recorder;

/* The recorder for the file that `pattern` names. Closing it writes the file. */
sm_status sm_recorder_open(const char *pattern, sm_recorder **out, sm_error *err);
void sm_recorder_close(sm_recorder *self);

/* As sm_counters_create(), but a module that was here before goes on with its old counters. */
sm_status sm_recorder_give_counters(sm_recorder *self, const sm_counted_file *file,
                                    const sm_function_list *listed, const sm_safepoints *safepoints,
                                    sm_placed_counters *given, sm_error *err);

sm_status sm_recorder_write(sm_recorder *self, sm_error *err);

#endif
