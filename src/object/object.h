/* An object file's sections, symbols and relocations, whatever its format. */
#ifndef SM_OBJECT_OBJECT_H
#define SM_OBJECT_OBJECT_H

#include "arch/linux.h"
#include "base/reader.h"
#include "base/vector.h"
#include "format/outline.h"
#include "object/elf.h"
#include "object/identify.h"
#include "object/room.h"

#include <stackmap/inspect.h>

#define SM_SHORT_NAME 16

typedef struct sm_section {
    const char *long_name; /* NULL if the name is `short_name`. */
    char short_name[SM_SHORT_NAME + 1];
    bool is_code, is_in_group;
    uint32_t type, link, relocations_table; /* ELF's. */
    uint64_t flags;                         /* The format's own. */
    uint64_t address, size;
    uint64_t offset, stored_size;                  /* Not yet checked against the file's size. */
    uint64_t relocations_offset, relocations_size; /* Only in an unlinked object. */
} sm_section;

/* A function, or a label in code. */
typedef struct sm_symbol {
    uint64_t address;
    uint64_t size; /* 0 if the format does not say. */
    const char *long_name;
    char short_name[9];
    uint8_t rank; /* Of several at one address, the highest names it. */
} sm_symbol;

typedef SM_VECTOR(sm_symbol) sm_symbols;

typedef struct sm_object_format {
    sm_status (*list_symbols)(const sm_object *object, sm_symbols *symbols, sm_error *err);
    /* `copy` holds the section's bytes, which may have been decompressed. */
    sm_status (*relocate)(const sm_object *object, const sm_section *section, uint8_t *copy,
                          size_t size, sm_error *err);
} sm_object_format;

typedef struct sm_contents {
    sm_bytes bytes;
    uint8_t *owned; /* For free(). NULL if the bytes are the file's own. */
} sm_contents;

struct sm_object {
    sm_object_info info;
    const sm_object_format *format; /* NULL for a bare section. */
    sm_bytes file;
    bool big_endian;
    uint32_t machine;
    bool is_laid_out; /* The sections' addresses are ours, not the file's. */

    SM_VECTOR(sm_section) sections;
    SM_VECTOR(const sm_section *) code; /* By address. */
    SM_VECTOR(sm_map_section) maps;
    SM_VECTOR(size_t) map_sections; /* For each map, its index in `sections`. */
    uint64_t map_bytes, relocation_bytes;

    /* ELF, after `smprep --compact`. The maps are then the compacted ones, or else the index's. */
    bool is_compacted, has_plain_map;
    sm_room room;
    sm_bytes prebuilt;       /* A copy of the index, once it has been read and checked. */
    uint8_t *unpacked_map;   /* The map that was rebuilt from it. */
    uint8_t *record_classes; /* An sm_record_class for each record of that. */

    /* PPC64 ELFv1: a function's symbol is its descriptor, whose first word is its code. */
    sm_contents descriptors;

    /* Mach-O and COFF. */
    sm_span symbols;
    sm_bytes strings;
    uint64_t image_base;

    union {
        struct {
            sm_elf header;
            bool has_text_relocations;
            const sm_section *extended_indices;
            uint64_t descriptors_address;
        } elf;
        struct {
            sm_span chained_fixups, function_starts;
            uint32_t map_segment;
            uint64_t map_segment_address;
        } mach_o;
        struct {
            size_t symbol_size;
            sm_span exports, exceptions; /* From the image's base. */
            uint8_t guid[16];
        } coff;
    };
};

/* A CPU as a format numbers it, with LLVM's names. Machine 0 stands for any other. */
typedef struct sm_target_name {
    uint32_t machine;
    uint8_t bits;
    bool big_endian;
    sm_cpu cpu;
    const char *format, *arch;
} sm_target_name;

static inline const char *sm_section_name(const sm_section *section)
{
    return section->long_name ? section->long_name : section->short_name;
}

static inline const char *sm_symbol_name(const sm_symbol *symbol)
{
    return symbol->long_name ? symbol->long_name : symbol->short_name;
}

/* sections.c, for the formats' readers. */

void sm_object_set_target(sm_object *object, const sm_target_name *names, uint32_t machine,
                          unsigned bits, bool big_endian);
void sm_object_set_build_id(sm_object *object, sm_bytes id);

/* If `map_name` is given, the section is a stack map. */
sm_status sm_object_add_section(sm_object *object, const sm_section *section, const char *map_name,
                                sm_error *err);

/* Gives a section of an unlinked object the next free address, which starts at 0. */
void sm_object_lay_out(sm_object *object, sm_section *section, uint64_t *next);

/* Refuses tables that overlap, which would make the work quadratic. */
sm_status sm_object_count_relocations(sm_object *object, uint64_t offset, uint64_t size,
                                      sm_error *err);

/* A string table, cut after its last terminator. Empty if it lies outside the file. */
sm_bytes sm_object_strings(const sm_object *object, uint64_t offset, uint64_t size);

static inline const char *sm_string_at(sm_bytes strings, uint64_t offset)
{
    return offset < strings.size ? (const char *)strings.data + offset : "";
}

/* sections.c, for everyone. */

typedef sm_status sm_object_reader_fn(sm_object *object, sm_error *err);

sm_status sm_object_create(sm_object_reader_fn *read, sm_bytes file, sm_object **out,
                           sm_error *err);
void sm_object_destroy(sm_object *object);

static inline sm_status sm_object_require_code(const sm_object *object, sm_error *err)
{
    const char *wrong_kind = object->info.wrong_kind;
    return wrong_kind ? SM_FAIL(err, SM_ERR_NO_MAP, 0, "%s", wrong_kind) : SM_OK;
}

/* Offsets in the reader are the file's. It starts overrun if the extent is outside the file. */
sm_reader sm_object_reader(const sm_object *object, uint64_t offset, uint64_t size);

const sm_section *sm_object_find_section(const sm_object *object, const char *name);
/* The DWARF section whose name ends so, such as "info", however the format spells it. */
const sm_section *sm_object_debug_section(const sm_object *object, const char *ending);
const sm_section *sm_object_code_section(const sm_object *object, uint64_t address);
sm_status sm_section_bytes(const sm_object *object, const sm_section *section, sm_bytes *bytes,
                           sm_error *err);

/* The stored bytes of [address, address + size) if all lie in one code section, or NULL. */
const uint8_t *sm_object_code(const sm_object *object, uint64_t address, uint64_t size);

/* A section that is not compressed; in an unlinked object, relocated. */
sm_status sm_section_relocated(const sm_object *object, const sm_section *section,
                               sm_contents *contents, sm_error *err);

/* NULL unless the library can walk the object's code. */
const sm_arch *sm_object_arch(const sm_object *object);

/* maps.c */

/* Writes each blob's header and function entries, relocated, at its place in `buffer`. */
sm_status sm_object_relocate_functions(const sm_object *object, size_t map, uint8_t *buffer,
                                       sm_error *err);

/* elf_object.c */

/* The word of the GOT that a linked file's call goes through, itself or by the PLT; or 0. */
uint64_t sm_object_slot_of_call(const sm_object *object, sm_named_call call);

/* Where the `stackmap` pass put the managed code of a linked file, once it lies at `bias`. */
sm_span sm_object_managed_code(const sm_object *object, uint64_t bias);

/* The room's bytes in the file. Its `data` is NULL if there is none, or no segment holds it. */
sm_bytes sm_object_room(const sm_object *object);
sm_code_outline sm_object_outline(const sm_object *object);

/* For a file with no section headers: its code, and the unwind data at that address. */
sm_status sm_object_sections_from_segments(sm_object *object, sm_span unwind_data, sm_error *err);

/* elf_symbols.c */
sm_status sm_elf_list_globals(const sm_object *object, sm_symbols *symbols, sm_error *err);

typedef struct sm_reference {
    uint64_t place;
    const char *name;
    bool is_defined;
    uint64_t value; /* The symbol plus the addend. */
} sm_reference;

typedef void sm_reference_fn(const sm_reference *reference, void *data);

/* For 64-bit ELF: an object's relocations of code, or a linked file's dynamic ones. */
void sm_elf_each_reference(const sm_object *object, sm_reference_fn *visit, void *data);

/* contents.c */

/* A section decompressed and, in an unlinked object, relocated. */
sm_status sm_section_contents(const sm_object *object, const sm_section *section,
                              sm_contents *contents, sm_error *err);

/* any_format.c chooses among the readers below. None reads a prebuilt index. */
sm_status sm_read_object(sm_object *object, sm_error *err);

/* A file or two for each format. */
sm_status sm_read_elf(sm_object *object, sm_error *err);
sm_status sm_read_mach_o(sm_object *object, sm_error *err);
sm_status sm_read_coff(sm_object *object, sm_file_type type, sm_error *err);
extern const sm_object_format sm_elf_format, sm_mach_o_format, sm_coff_format;

#define SM_BAD_RELOCATION(err, at, section, format, ...) \
    SM_BAD_FILE(err, at, "a relocation of %.64s " format, sm_section_name(section), ##__VA_ARGS__)

#endif
