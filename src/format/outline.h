#ifndef SM_FORMAT_OUTLINE_H
#define SM_FORMAT_OUTLINE_H

#include "base/memory.h"

/* What changes when a tool moves code. Addresses are those that the file was linked for. */
typedef struct sm_code_outline {
    uint64_t code_end;
    sm_bytes unwind_index; /* .eh_frame_hdr, which has each function's address; or nothing. */
    uint64_t unwind_index_address;
} sm_code_outline;

#endif
