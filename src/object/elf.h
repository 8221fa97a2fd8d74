/* ELF headers of either class and byte order, read by offset and width from any source. */
#ifndef SM_OBJECT_ELF_H
#define SM_OBJECT_ELF_H

#include "base/error.h"
#include "base/memory.h"
#include "base/reader.h"

#define SM_SHF_GNU_RETAIN (1 << 21) /* Older C libraries lack it. */

#define SM_ELF_MAP_SECTION ".llvm_stackmaps"

typedef struct sm_elf_section {
    uint32_t name;
    uint32_t type;
    uint64_t flags;
    uint64_t address;
    uint64_t offset;
    uint64_t size;
    uint32_t link;
    uint32_t info;
    uint64_t header_offset; /* Where this description lies in the file. */
} sm_elf_section;

typedef struct sm_elf_segment {
    uint32_t type, flags;
    uint64_t offset, stored_size;
    uint64_t address, size, alignment;
} sm_elf_segment;

typedef struct sm_elf {
    sm_memory file;
    uint64_t file_size;
    size_t word; /* 4 or 8, by class. */
    bool big_endian;
    uint8_t os_abi;
    uint16_t type;
    uint16_t machine;
    uint64_t entry;
    uint64_t segments_offset;
    uint32_t segment_count;
    uint64_t sections_offset;
    uint32_t section_count;
    uint32_t names_index;
    sm_elf_section names;
} sm_elf;

/* `file` is read by offset. Checks that the section headers lie inside it. */
sm_status sm_elf_open(sm_elf *elf, sm_memory file, uint64_t file_size, sm_error *err);

/* For segments only: a cut-off core or a loaded image lacks its section headers. */
sm_status sm_elf_open_header(sm_elf *elf, sm_memory file, uint64_t file_size, sm_error *err);

/* For 64-bit files only. */
sm_status sm_elf_segment_at(const sm_elf *elf, uint32_t index, sm_elf_segment *segment,
                            sm_error *err);

sm_status sm_elf_section_at(const sm_elf *elf, uint32_t index, sm_elf_section *section,
                            sm_error *err);

/* Fails unless the section's bytes lie inside the file. */
sm_status sm_elf_check_extent(const sm_elf *elf, const sm_elf_section *section, sm_error *err);

/*
 * Finds the first section called `name` after the one at `*index`, which starts at 0 and is 0 again
 * when none is left. A linker can emit several sections of one name.
 */
sm_status sm_elf_next_named(const sm_elf *elf, const char *name, uint32_t *index,
                            sm_elf_section *section, sm_error *err);

typedef struct sm_elf_note {
    uint64_t type;
    sm_bytes owner, content;
} sm_elf_note;

/* False at the end, or at a note that is cut short. */
bool sm_elf_next_note(sm_reader *in, uint64_t alignment, sm_elf_note *note);

static inline bool sm_elf_note_is_from(const sm_elf_note *note, const char *owner)
{
    return note->owner.size == strlen(owner) + 1 &&
           !memcmp(note->owner.data, owner, note->owner.size);
}

/* Looks through a run of notes for the GNU build ID. An ID of all zeros is none. */
sm_bytes sm_elf_build_id(sm_bytes notes, uint64_t alignment, bool big_endian);

#endif
