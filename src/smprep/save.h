#ifndef SM_SMPREP_SAVE_H
#define SM_SMPREP_SAVE_H

#include "smprep/job.h"

#include <sys/types.h>

/* Writes the result to `output`; or, if that is NULL and anything has changed, to the job's file.
 */
sm_status save_result(const job *work, const char *output, mode_t mode, sm_error *err);

#endif
