/* With split DWARF a linked file keeps a unit's lines, and its scopes stay in a .dwo file. */
#ifndef SM_NAMES_SPLIT_UNIT_H
#define SM_NAMES_SPLIT_UNIT_H

#include "names/dwarf_entry.h"

typedef struct sm_split_unit {
    sm_bytes bytes;
    sm_object *object;
    sm_dwarf dwarf;
    Dwarf_Die root;
} sm_split_unit;

/* NULL unless the entry names a .dwo file that is there, and is of this build. */
sm_split_unit *sm_split_unit_open(sm_dwarf *dwarf, Dwarf_Die skeleton);

/* NULL is allowed. */
void sm_split_unit_close(sm_split_unit *unit);

#endif
