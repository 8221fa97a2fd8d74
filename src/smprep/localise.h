#ifndef SM_SMPREP_LOCALISE_H
#define SM_SMPREP_LOCALISE_H

#include "base/output.h"
#include "object/object.h"

/*
 * Copies the object to the empty `file`, with each function of its maps named by section and
 * offset. A global symbol can lead elsewhere: to another object's copy, or with mold to a PLT
 * entry.
 */
sm_status localise_maps(const sm_object *object, sm_output *file, sm_error *err);

#endif
