/* Finds the FDE for an address in one .eh_frame section. A zeroed table finds nothing. */
#ifndef SM_UNWIND_FDE_TABLE_H
#define SM_UNWIND_FDE_TABLE_H

#include "base/vector.h"
#include "unwind/eh_frame.h"

typedef struct sm_fde_entry {
    uint64_t start;
    size_t offset;
} sm_fde_entry;

typedef struct sm_fde_table {
    sm_unwind_bytes section;
    /* Either the linker's sorted table in .eh_frame_hdr, or one of our own. */
    const uint8_t *linked;
    size_t linked_count;
    uint64_t header_address, linked_address;
    SM_VECTOR(sm_fde_entry) sorted;
} sm_fde_table;

/* The address of the .eh_frame that `header` searches, or 0 if it has no usable table. */
uint64_t sm_eh_frame_hdr_target(sm_unwind_bytes header);

/* `header` must have a usable table. Allocates nothing. */
void sm_fde_table_from_header(sm_fde_table *table, sm_unwind_bytes header, sm_unwind_bytes section);

/* For a section without a header: a static program's, or a JIT's. */
sm_status sm_fde_table_build(sm_fde_table *table, sm_unwind_bytes section, sm_error *err);

void sm_fde_table_fini(sm_fde_table *table);

/* Leaves `fde` empty if no entry covers `pc`. Takes no lock and allocates nothing. */
sm_status sm_fde_table_find(const sm_fde_table *table, uint64_t pc, sm_fde *fde, sm_error *err);

#endif
