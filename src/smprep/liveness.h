/*
 * The *liveness* section has two words for each function of a compacted map: its address, and that
 * of its section. No linker gives a positive address for a section that it dropped.
 */
#ifndef SM_SMPREP_LIVENESS_H
#define SM_SMPREP_LIVENESS_H

#include "base/output.h"
#include "object/object.h"

/* Writes the section and its relocations, to empty outputs. The maps must be localised. */
sm_status write_liveness(const sm_object *object, sm_output *words, sm_output *relocations,
                         sm_error *err);

/* `ld -r` joins sections, and so moves their starts. Returns whether it changed `data`. */
bool refresh_liveness(const sm_object *object, uint8_t *data);

/* Whether anything that will be loaded refers to the map, which will not be. */
bool is_map_referred_to(const sm_object *object);

#endif
