/*
 * Apple's compact unwind data. __unwind_info has a *row* for each run of functions that share an
 * *encoding*: one word, which describes their frames at a call, or else leads to an FDE.
 */
#ifndef SM_UNWIND_COMPACT_H
#define SM_UNWIND_COMPACT_H

#include "arch/arch.h"

#define SM_NO_FUNCTION_STARTS \
    "it does not list its functions, which its map needs; link without -no_function_starts"

typedef struct sm_compact {
    const sm_arch *arch;
    sm_bytes info;
    uint64_t base; /* The image's header, which rows count from. */
    /* LC_FUNCTION_STARTS. Without it an entry is a whole row, which serves for foreign code. */
    sm_bytes function_starts;
    const sm_memory *image; /* By address. NULL for this process's own memory. */
} sm_compact;

typedef struct sm_compact_entry {
    uint32_t encoding;
    uint32_t frame_size; /* On x86-64, without a frame pointer. */
} sm_compact_entry;

#endif
