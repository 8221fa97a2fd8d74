/*
 * What a process shows debuggers of the code that it has added. docs/debugging.md specifies it.
 *
 * Cores outlive releases, so these layouts never change: a change is a new version beside this one.
 */
#ifndef SM_FORMAT_DESCRIPTOR_H
#define SM_FORMAT_DESCRIPTOR_H

#include "base/error.h"
#include "base/memory.h"

#include <stackmap/format.h>

/* Unlike a symbol, a section survives strip. */
#define SM_DESCRIPTOR_SECTION ".stackmap_debug"
#define SM_DESCRIPTOR_MAGIC "SMDEBUG"
#define SM_DESCRIPTOR_VERSION 1
#define SM_DESCRIPTOR_TRUSTS_STACK_SIZES 1

typedef struct sm_descriptor {
    char magic[8];
    uint32_t version;
    uint32_t flags;
    uint64_t stack_ends[2];
    uint64_t first_module;
} sm_descriptor;

typedef struct sm_described_module {
    uint64_t next;
    uint64_t name;
    uint64_t packed_map, packed_size;
    uint64_t first_function;
} sm_described_module;

/* In falling order of address. */
typedef struct sm_described_function {
    uint64_t next;
    uint64_t start, end;
    uint64_t fde; /* 0 if it has none. */
} sm_described_function;

/* Which word of a record is its instruction offset. Records that differ only there are kept once.
 */
#define SM_OFFSET_WORD 2

/* The blobs are of this machine's byte order. `packed->data` is for free(). */
sm_status sm_pack_map(const sm_blob *blobs, size_t count, sm_bytes *packed, sm_error *err);

/* Gives the blobs back, end to end, unless they take more than `limit` bytes. */
sm_status sm_unpack_map(sm_bytes packed, size_t limit, sm_bytes *section, sm_error *err);

#endif
