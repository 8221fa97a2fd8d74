#ifndef SM_COMPILE_CLASSIFY_H
#define SM_COMPILE_CLASSIFY_H

#include "compile/source.h"

/* Sets `*is_statepoint`, and `*parts` if it is one. */
sm_status sm_classify(const sm_index_options *options, const sm_record *record, bool *is_statepoint,
                      sm_statepoint *parts, sm_error *err);

#endif
