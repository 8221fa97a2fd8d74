#ifndef SM_OBJECT_COFF_H
#define SM_OBJECT_COFF_H

#include "object/object.h"

#define SM_COFF_SECTION_HEADER_SIZE 40
#define SM_COFF_RELOCATION_SIZE 10

/* From this distance past an image's base to the end of its section. Empty if there is none. */
sm_reader sm_pe_reader(const sm_object *object, uint64_t from_base);

#endif
