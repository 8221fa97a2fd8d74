/*
 * A *prebuilt index* is a table that `smprep --index` wrote into a linked file:
 *
 *     header | table | stack sizes
 *
 * This is a stored format, which docs/format.md describes. Every later library must read it.
 */
#ifndef SM_TABLE_PREBUILT_H
#define SM_TABLE_PREBUILT_H

#include "base/address.h"
#include "format/outline.h"
#include "table/safepoints.h"

#define SM_PREBUILT_MAGIC "SMINDEX\n"
#define SM_PREBUILT_VERSION 2

enum {
    SM_PREBUILT_HAS_NARROW_ROOTS = 1,
    SM_PREBUILT_HAS_OBJECTS = 2,
    SM_PREBUILT_TRUSTS_STACK_SIZES = 4,
};

/* Addresses are those that the file was linked for. */
typedef struct sm_prebuilt {
    _Alignas(SM_CACHE_LINE) char magic[8];
    uint32_t version;
    uint32_t unused;
    uint64_t head_checksum; /* From `body_checksum` to the buckets. */
    uint64_t body_checksum; /* From the table to the end. */
    uint64_t address;       /* Its own. */
    uint64_t base;          /* The table's. */
    uint64_t unwind_address, unwind_size;
    uint64_t
        options_hash; /* Of the options of `smprep --index` that decide how records are read. */
    uint32_t stack_sizes_size;
    uint16_t machine, flags;
    sm_span managed; /* The section of the `stackmap` pass, whose note compacting removes. */
    /* From version 2. They tie the index to its code. */
    uint64_t code_end, unwind_index_checksum;
    sm_span globals; /* That section of the pass. */
} sm_prebuilt;

_Static_assert(sizeof(sm_prebuilt) == 128, "the header is part of a stored format");

static inline const sm_table *sm_prebuilt_table(const sm_prebuilt *index)
{
    return (const sm_table *)(index + 1);
}

/*
 * Only tools read these: for each function whose stack size its rules do not show, the distance
 * from the last one's key, and the size plus one.
 */
sm_bytes sm_prebuilt_stack_sizes(const sm_prebuilt *index);

size_t sm_prebuilt_size(const sm_prebuilt *index);

/* Whether `smprep --index` has yet to fill this room. */
bool sm_room_is_empty(sm_bytes room);

/* Checks its checksums. The room was linked for `address`. */
sm_status sm_prebuilt_open(sm_bytes room, uint64_t address, const sm_arch *arch,
                           const sm_prebuilt **index, sm_error *err);

/* Fails if a tool has moved the code since an open index was made. */
sm_status sm_prebuilt_check_code(const sm_prebuilt *index, sm_code_outline outline, sm_error *err);
void sm_prebuilt_tie_to_code(sm_prebuilt *index, sm_code_outline outline);

/* Checks that an open one is well formed, as one that was forged need not be. */
sm_status sm_prebuilt_check(const sm_prebuilt *index, const sm_arch *arch, sm_error *err);

/* Sets the checksums of one that is otherwise whole. */
void sm_prebuilt_seal(sm_prebuilt *index);

/* Fills empty `safepoints`, which point into the index. They need a fini even after a failure. */
sm_status sm_prebuilt_place(const sm_prebuilt *index, uint64_t bias, sm_safepoints *safepoints,
                            sm_error *err);

#endif
