/* The entries of an .eh_frame section, for 64-bit little-endian targets. */
#ifndef SM_UNWIND_EH_FRAME_H
#define SM_UNWIND_EH_FRAME_H

#include "base/error.h"
#include "base/reader.h"

/* Section bytes, and the address that they have in the walked process. */
typedef struct sm_unwind_bytes {
    const uint8_t *data;
    size_t size;
    uint64_t address;
} sm_unwind_bytes;

/* One function's entry, with what its CIE adds. Offsets are into `section`. */
typedef struct sm_fde {
    sm_unwind_bytes section;
    size_t offset;
    uint64_t start, end; /* The code covered. Empty when a search found no entry. */
    size_t initial_program, initial_program_end;
    size_t program, program_end;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t ra_register;
    size_t personality, call_sites; /* Where the pointers to these stand, or 0. */
    uint8_t pointer_encoding, personality_encoding, call_sites_encoding;
    bool has_augmentation_data;
    bool signal_frame; /* The caller was interrupted, and is not at a call. */
} sm_fde;

enum {
    SM_PE_ABSOLUTE = 0x00,
    SM_PE_SDATA4 = 0x0b,
    SM_PE_PC_RELATIVE = 0x10,
    SM_PE_DATA_RELATIVE = 0x30,
    SM_PE_INDIRECT = 0x80,
    SM_PE_OMITTED = 0xff,
};

#define SM_BAD_UNWIND(err, at, format, ...)                                                     \
    SM_FAIL(err, SM_ERR_MALFORMED, at, "unwind data at 0x%" PRIx64 ": " format, (uint64_t)(at), \
            ##__VA_ARGS__)

static inline bool sm_fde_covers(const sm_fde *fde, uint64_t pc)
{
    return pc >= fde->start && pc < fde->end;
}

/* Reads a DW_EH_PE pointer from bytes that start at `address`. Unknown encodings overrun. */
uint64_t sm_read_encoded(sm_reader *in, unsigned encoding, uint64_t address);

sm_status sm_fde_parse(sm_unwind_bytes section, uint64_t offset, sm_fde *fde, sm_error *err);

/*
 * Parses the first FDE that covers any code at or after `*offset`, and moves `*offset` past it.
 * The FDE is empty when none is left.
 */
sm_status sm_fde_next(sm_unwind_bytes section, size_t *offset, sm_fde *fde, sm_error *err);

/* Parses a trusted FDE of this process, whose section's extent is not known. */
sm_status sm_fde_parse_at(const void *entry, sm_fde *fde, sm_error *err);

#endif
