/* COFF objects, their bigobj form, and linked PE images: the headers and the sections. */
#include "object/coff.h"

#define MAP_SECTION ".llvm_stackmaps"
#define CUT_MAP_SECTION ".llvm_st" /* What is left of the name in an image. */
#define NAME_SIZE 8
#define PE_POINTER_AT 0x3c

enum {
    PE32_PLUS = 0x20b,
    EXPORT_DIRECTORY = 0,
    EXCEPTION_DIRECTORY = 3,
    DEBUG_DIRECTORY = 6,
    DEBUG_ENTRY_SIZE = 28,
    CODEVIEW = 2,
    HOLDS_CODE = 0x20,
    MANY_RELOCATIONS = 0x01000000,
    DISCARDABLE = 0x02000000,
};

static const sm_target_name targets[] = {
    {0x8664, 64, false, SM_CPU_X86_64, "COFF-x86-64", "x86_64"},
    {0xaa64, 64, false, SM_CPU_AARCH64, "COFF-ARM64", "aarch64"},
    {0xa641, 64, false, SM_CPU_AARCH64, "COFF-ARM64EC", "aarch64"},
    {0x014c, 32, false, SM_CPU_I386, "COFF-i386", "i386"},
    {0x01c4, 32, false, SM_CPU_UNKNOWN, "COFF-ARM", "thumb"},
    {0, 32, false, SM_CPU_UNKNOWN, "COFF-<unknown arch>", "unknown"},
};

typedef struct header {
    uint32_t machine;
    uint64_t section_count;
    sm_span debug_entries;
    uint64_t next_address;
} header;

static void read_image_header(sm_object *object, sm_reader in, header *head)
{
    size_t word = sm_read(&in, 2) == PE32_PLUS ? 8 : 4;
    sm_read_bytes(&in, 30 - word);
    object->image_base = sm_read(&in, word);
    sm_read_bytes(&in, 44 + 4 * word); /* Alignments, versions and sizes. */
    uint64_t count = sm_read(&in, 4);
    for (uint64_t i = 0; i < count && i <= DEBUG_DIRECTORY; i++) {
        sm_span directory = {.start = sm_read(&in, 4)};
        directory.size = sm_read(&in, 4);
        if (i == EXPORT_DIRECTORY)
            object->coff.exports = directory;
        else if (i == EXCEPTION_DIRECTORY)
            object->coff.exceptions = directory;
        else if (i == DEBUG_DIRECTORY)
            head->debug_entries = directory;
    }
}

/* Leaves `in` at the first section header. */
static header read_header(sm_object *object, sm_reader *in, bool is_big)
{
    header head = {0};
    sm_read_bytes(in, is_big ? 6 : 0);
    head.machine = (uint32_t)sm_read(in, 2);
    sm_read_bytes(in, is_big ? 36 : 0);
    head.section_count = sm_read(in, is_big ? 4 : 2);
    sm_read_bytes(in, is_big ? 0 : 4);
    object->coff.symbol_size = is_big ? 20 : 18;
    object->symbols.start = sm_read(in, 4);
    object->symbols.size = sm_read(in, 4) * object->coff.symbol_size;
    if (!is_big) {
        uint64_t size = sm_read(in, 2);
        sm_read(in, 2);
        read_image_header(object, sm_object_reader(object, in->offset, size), &head);
        sm_read_bytes(in, size);
    }

    /* The strings follow the symbols, and start with their own size. */
    uint64_t strings_at = sm_span_end(object->symbols);
    sm_reader size = sm_object_reader(object, strings_at, 4);
    if (object->symbols.start)
        object->strings = sm_object_strings(object, strings_at, sm_read(&size, 4));
    return head;
}

/* "/123" is an offset into the string table in decimal, and "//AAAAAB" one in base 64. */
static uint64_t long_name_offset(const uint8_t *field)
{
    static const char base_64[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    bool is_decimal = field[1] != '/';
    const char *digits = is_decimal ? "0123456789" : base_64;
    uint64_t offset = 0;
    for (size_t i = is_decimal ? 1 : 2; i < NAME_SIZE && field[i]; i++) {
        const char *digit = strchr(digits, field[i]);
        if (!digit)
            return UINT32_MAX;
        offset = offset * strlen(digits) + (uint64_t)(digit - digits);
    }
    return offset;
}

/* A linker merges sections whose names differ only from a $ on. */
static const char *map_name(const sm_object *object, const char *name)
{
    size_t length = strlen(MAP_SECTION);
    if (strncmp(name, MAP_SECTION, length) == 0 && (name[length] == '\0' || name[length] == '$'))
        return MAP_SECTION;
    bool is_cut = !object->info.is_relocatable && strcmp(name, CUT_MAP_SECTION) == 0;
    return is_cut ? CUT_MAP_SECTION : NULL;
}

static sm_status note_relocations(sm_object *object, sm_section *section, uint64_t offset,
                                  uint64_t count, sm_error *err)
{
    /* A count too large for the header is in the first entry, and includes that. */
    if (section->flags & MANY_RELOCATIONS) {
        sm_reader first = sm_object_reader(object, offset, 4);
        count = sm_max(sm_read(&first, 4), 1) - 1;
        offset += SM_COFF_RELOCATION_SIZE;
    }
    section->relocations_offset = offset;
    section->relocations_size = count * SM_COFF_RELOCATION_SIZE;
    return sm_object_count_relocations(object, offset, section->relocations_size, err);
}

static sm_status read_section(sm_object *object, header *head, sm_reader *in, sm_error *err)
{
    sm_section section = {0};
    size_t start = in->offset;
    if (sm_reader_left(in) < SM_COFF_SECTION_HEADER_SIZE)
        return SM_BAD_FILE(err, start, "truncated: a section header runs past the end of the file");
    const uint8_t *name = in->data + start;
    in->offset += NAME_SIZE;
    section.size = sm_read(in, 4);
    section.address = object->image_base + sm_read(in, 4);
    section.stored_size = sm_read(in, 4);
    section.offset = sm_read(in, 4);
    uint64_t relocations_at = sm_read(in, 4);
    sm_read(in, 4);
    uint64_t relocation_count = sm_read(in, 2);
    sm_read(in, 2);
    section.flags = sm_read(in, 4);

    section.is_code = section.flags & HOLDS_CODE;
    memcpy(section.short_name, name, NAME_SIZE);
    if (name[0] == '/')
        section.long_name = sm_string_at(object->strings, long_name_offset(name));
    if (object->info.is_relocatable) {
        section.size = section.stored_size;
        if (!(section.flags & DISCARDABLE))
            sm_object_lay_out(object, &section, &head->next_address);
        SM_TRY(note_relocations(object, &section, relocations_at, relocation_count, err));
    }
    /* An image's stored size is rounded up. */
    section.stored_size = sm_min(section.stored_size, section.size);
    return sm_object_add_section(object, &section, map_name(object, sm_section_name(&section)),
                                 err);
}

sm_reader sm_pe_reader(const sm_object *object, uint64_t from_base)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        const sm_section *section = &object->sections.items[i];
        uint64_t within = object->image_base + from_base - section->address;
        if (within < section->stored_size)
            return sm_object_reader(object, section->offset + within,
                                    section->stored_size - within);
    }
    return sm_object_reader(object, 0, 0);
}

/* The GUID's bytes are put in the order of its usual text, as debuggers look them up. */
static void read_guid(sm_object *object, sm_span entries)
{
    sm_reader in = sm_pe_reader(object, entries.start);
    for (uint64_t i = 0; i < entries.size / DEBUG_ENTRY_SIZE && !in.overrun; i++) {
        sm_read_bytes(&in, 12);
        uint64_t type = sm_read(&in, 4);
        sm_read(&in, 8);
        sm_reader record = sm_object_reader(object, sm_read(&in, 4), 20);
        if (type != CODEVIEW || sm_read(&record, 4) != ('R' | 'S' << 8 | 'D' << 16 | 'S' << 24))
            continue;
        uint8_t *guid = object->coff.guid;
        sm_store(guid, 4, true, sm_read(&record, 4));
        sm_store(guid + 4, 2, true, sm_read(&record, 2));
        sm_store(guid + 6, 2, true, sm_read(&record, 2));
        sm_store(guid + 8, 8, false, sm_read(&record, 8));
        sm_object_set_build_id(object, (sm_bytes){guid, sizeof object->coff.guid});
        return;
    }
}

sm_status sm_read_coff(sm_object *object, sm_file_type type, sm_error *err)
{
    sm_bytes file = object->file;
    sm_reader in = sm_reader_at(file.data, file.size, 0, false);
    if (type == SM_FILE_PE) {
        sm_read_bytes(&in, PE_POINTER_AT);
        in = sm_reader_at(file.data, file.size, sm_read(&in, 4), false);
        size_t signature_at = in.offset;
        if (sm_read(&in, 4) != ('P' | 'E' << 8))
            return SM_BAD_FILE(err, signature_at, "a DOS header leads to no PE signature");
    }
    header head = read_header(object, &in, type == SM_FILE_BIG_COFF);
    if (in.overrun)
        return SM_BAD_FILE(err, 0, "truncated: the COFF header runs past the end of the file");

    const sm_target_name *target = targets;
    while (target->machine && target->machine != head.machine)
        target++;
    object->info.kind = SM_OBJECT_COFF;
    sm_object_set_target(object, target, head.machine, target->bits, false);
    object->info.is_relocatable = type != SM_FILE_PE;
    object->format = &sm_coff_format;
    for (uint64_t i = 0; i < head.section_count; i++)
        SM_TRY(read_section(object, &head, &in, err));
    read_guid(object, head.debug_entries);
    return SM_OK;
}
