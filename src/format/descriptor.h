/*
 * What a process shows debuggers of its added code, marks and fibers. docs/debugging.md specifies
 * it.
 *
 * Cores outlive releases, so a new version only adds members at the ends of these layouts.
 */
#ifndef SM_FORMAT_DESCRIPTOR_H
#define SM_FORMAT_DESCRIPTOR_H

#include "base/error.h"
#include "base/memory.h"

#include <stackmap/format.h>

/* Unlike a symbol, a section survives strip. */
#define SM_DESCRIPTOR_SECTION ".stackmap_debug"
#define SM_DESCRIPTOR_MAGIC "SMDEBUG"
#define SM_DESCRIPTOR_VERSION 3
#define SM_DESCRIPTOR_TRUSTS_STACK_SIZES 1

typedef struct sm_descriptor {
    char magic[8];
    uint32_t version;
    uint32_t flags;
    uint64_t stack_ends[2];
    uint64_t first_module;

    /* From version 2. Relay i is at `relay_code + i * relay_size`. */
    uint64_t relay_code;
    uint32_t relay_size, relay_count;
    uint64_t relay_targets; /* Relay i jumps to the word 16 * i bytes from here. */
    uint64_t first_world;

    /* From version 3. Where sm_reenter()'s callee returns to, and its link's distance from sp. */
    uint64_t reenter_return, link_at;
} sm_descriptor;

#define SM_DESCRIPTOR_1_SIZE offsetof(sm_descriptor, relay_code)
#define SM_DESCRIPTOR_2_SIZE offsetof(sm_descriptor, reenter_return)

typedef struct sm_described_world {
    uint64_t next;
    uint64_t first_fiber;
    uint64_t stop_flag; /* The address of the 32 bits that are not 0 while a stop is wanted. */
} sm_described_world;

/* It lies one word into its sm_fiber. */
typedef struct sm_described_fiber {
    uint64_t next;
    uint64_t context; /* Where it is now, if the fiber is parked; or 0. */
    uint64_t data;
} sm_described_fiber;

typedef struct sm_described_module {
    uint64_t next;
    uint64_t name;
    uint64_t packed_map, packed_size;
    uint64_t first_function;

    /* From version 2: pairs of a function's start and its name's address, in rising order. */
    uint64_t names, name_count;

    uint64_t globals, global_count; /* From version 3. Each is an sm_listed_run. */
} sm_described_module;

#define SM_DESCRIBED_MODULE_1_SIZE offsetof(sm_described_module, names)
#define SM_DESCRIBED_MODULE_2_SIZE offsetof(sm_described_module, globals)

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
