/* Mach-O: the load commands and the sections. */
#include "object/object.h"

#define MAP_SECTION "__llvm_stackmaps" /* It fills its field, and so has no terminator there. */
#define CHAINED_FIXUPS_COMMAND 0x80000034
#define HOLDS_INSTRUCTIONS 0x80000400
#define RELOCATION_SIZE 8

enum {
    MAGIC_64 = 0xcf,
    SEGMENT_COMMAND = 0x01,
    SYMBOLS_COMMAND = 0x02,
    SEGMENT_COMMAND_64 = 0x19,
    UUID_COMMAND = 0x1b,
    FUNCTION_STARTS_COMMAND = 0x26,
    OBJECT = 0x1,
    DEBUG_COMPANION = 0xa, /* A dSYM, which lists sections that it does not hold. */
};

static const sm_target_name targets[] = {
    {0x01000007, 64, false, SM_CPU_X86_64, "Mach-O 64-bit x86-64", "x86_64"},
    {0x0100000c, 64, false, SM_CPU_AARCH64, "Mach-O arm64", "aarch64"},
    {0x0200000c, 32, false, SM_CPU_AARCH64, "Mach-O arm64 (ILP32)", "aarch64_32"},
    {0x00000007, 32, false, SM_CPU_I386, "Mach-O 32-bit i386", "i386"},
    {0x01000012, 64, true, SM_CPU_POWERPC, "Mach-O 64-bit ppc64", "powerpc64"},
    {0, 64, false, SM_CPU_UNKNOWN, "Mach-O 64-bit unknown", "unknown"},
    {0, 32, false, SM_CPU_UNKNOWN, "Mach-O 32-bit unknown", "unknown"},
};

typedef struct reading {
    sm_object *object;
    size_t word;
    uint64_t file_type;
    uint32_t segments_seen;
} reading;

static sm_status read_section(const reading *file, sm_reader *in, sm_error *err)
{
    sm_section section = {0};
    size_t start = in->offset;
    const uint8_t *names = sm_read_bytes(in, 2 * SM_SHORT_NAME);
    section.address = sm_read(in, file->word);
    section.size = section.stored_size = sm_read(in, file->word);
    section.offset = sm_read(in, 4);
    sm_read(in, 4);
    section.relocations_offset = sm_read(in, 4);
    section.relocations_size = sm_read(in, 4) * RELOCATION_SIZE;
    section.is_code = sm_read(in, 4) & HOLDS_INSTRUCTIONS;
    sm_read_bytes(in, 4 + file->word);
    if (!names || in->overrun)
        return SM_BAD_FILE(err, start, "a segment's sections run past the end of its command");

    memcpy(section.short_name, names, SM_SHORT_NAME);
    bool is_map = file->file_type != DEBUG_COMPANION && !strcmp(section.short_name, MAP_SECTION);
    SM_TRY(sm_object_count_relocations(file->object, section.relocations_offset,
                                       section.relocations_size, err));
    return sm_object_add_section(file->object, &section, is_map ? MAP_SECTION : NULL, err);
}

static sm_status read_segment(reading *file, sm_reader *in, sm_error *err)
{
    sm_object *object = file->object;
    sm_read_bytes(in, SM_SHORT_NAME);
    uint64_t address = sm_read(in, file->word);
    sm_read(in, file->word);
    uint64_t offset = sm_read(in, file->word);
    if (sm_read(in, file->word) && offset == 0)
        object->image_base = address;
    sm_read(in, 8); /* Its protections. */
    uint64_t count = sm_read(in, 4);
    sm_read(in, 4);

    size_t maps = object->maps.count;
    for (uint64_t i = 0; i < count; i++)
        SM_TRY(read_section(file, in, err));
    if (object->maps.count > maps) {
        object->mach_o.map_segment = file->segments_seen;
        object->mach_o.map_segment_address = address;
    }
    file->segments_seen++;
    return SM_OK;
}

static sm_span read_span(sm_reader *in, size_t unit)
{
    uint64_t offset = sm_read(in, 4);
    return (sm_span){offset, sm_read(in, 4) * unit};
}

/* `in` ends with the command, and stands after its type and size. */
static sm_status read_command(reading *file, uint64_t type, sm_reader *in, sm_span *strings,
                              sm_error *err)
{
    sm_object *object = file->object;
    size_t start = in->offset;
    if (type == (file->word == 8 ? SEGMENT_COMMAND_64 : SEGMENT_COMMAND)) {
        SM_TRY(read_segment(file, in, err));
    } else if (type == SYMBOLS_COMMAND) {
        object->symbols = read_span(in, 8 + file->word);
        *strings = read_span(in, 1);
    } else if (type == CHAINED_FIXUPS_COMMAND) {
        object->mach_o.chained_fixups = read_span(in, 1);
    } else if (type == FUNCTION_STARTS_COMMAND) {
        object->mach_o.function_starts = read_span(in, 1);
    } else if (type == UUID_COMMAND) {
        const uint8_t *id = sm_read_bytes(in, 16);
        sm_object_set_build_id(object, (sm_bytes){id, id ? 16 : 0});
    }
    return in->overrun ? SM_BAD_FILE(err, start, "a load command is too short") : SM_OK;
}

sm_status sm_read_mach_o(sm_object *object, sm_error *err)
{
    bool big_endian = object->file.data[0] == 0xfe;
    sm_reader in = sm_reader_at(object->file.data, object->file.size, 0, big_endian);
    size_t word = (sm_read(&in, 4) & 0xff) == MAGIC_64 ? 8 : 4;
    uint32_t cpu = (uint32_t)sm_read(&in, 4);
    sm_read(&in, 4);
    uint64_t file_type = sm_read(&in, 4);
    uint64_t commands = sm_read(&in, 4);
    sm_read_bytes(&in, 4 + word);
    if (in.overrun)
        return SM_BAD_FILE(err, 0, "truncated: the Mach-O header runs past the end of the file");
    object->info.kind = SM_OBJECT_MACH_O;
    sm_object_set_target(object, targets, cpu, (unsigned)word * 8, big_endian);
    object->info.is_relocatable = file_type == OBJECT;
    object->format = &sm_mach_o_format;

    reading file = {object, word, file_type, 0};
    sm_span strings = {0};
    for (uint64_t i = 0; i < commands; i++) {
        size_t start = in.offset;
        uint64_t type = sm_read(&in, 4);
        uint64_t size = sm_read(&in, 4);
        sm_reader body = in;
        if (in.overrun || size < 8 || !sm_read_bytes(&in, size - 8))
            return SM_BAD_FILE(err, start, "load command %" PRIu64 " is truncated", i);
        body.size = in.offset;
        SM_TRY(read_command(&file, type, &body, &strings, err));
    }
    object->strings = sm_object_strings(object, strings.start, strings.size);
    return SM_OK;
}
