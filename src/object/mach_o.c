#include "object/object.h"

#define MAP_SECTION "__llvm_stackmaps" /* It fills its field, and so has no terminator there. */
#define NAME_SIZE 16

enum {
    MAGIC_64 = 0xcf,
    SEGMENT_COMMAND = 0x01,
    SEGMENT_COMMAND_64 = 0x19,
    DEBUG_COMPANION = 0xa, /* A dSYM, which lists sections that it does not hold. */
};

static const sm_target_name targets[] = {
    {0x01000007, 64, false, "Mach-O 64-bit x86-64", "x86_64"},
    {0x0100000c, 64, false, "Mach-O arm64", "aarch64"},
    {0x0200000c, 32, false, "Mach-O arm64 (ILP32)", "aarch64_32"},
    {0x00000007, 32, false, "Mach-O 32-bit i386", "i386"},
    {0x01000012, 64, true, "Mach-O 64-bit ppc64", "powerpc64"},
    {0, 64, false, "Mach-O 64-bit unknown", "unknown"},
    {0, 32, false, "Mach-O 32-bit unknown", "unknown"},
};

/* `in` ends with the command, and stands after its type and size. */
static sm_status read_segment(sm_object *object, sm_reader in, size_t word, sm_error *err)
{
    size_t start = in.offset;
    sm_read_bytes(&in, NAME_SIZE + 4 * word + 8); /* Its name, extents and protections. */
    uint64_t count = sm_read(&in, 4);
    sm_read(&in, 4);
    for (uint64_t i = 0; i < count && !in.overrun; i++) {
        const uint8_t *names = sm_read_bytes(&in, 2 * NAME_SIZE);
        uint64_t address = sm_read(&in, word);
        uint64_t size = sm_read(&in, word);
        uint64_t offset = sm_read(&in, 4);
        sm_read_bytes(&in, word == 8 ? 28 : 24);
        if (names && !in.overrun && memcmp(names, MAP_SECTION, NAME_SIZE) == 0)
            SM_TRY(sm_object_add_map(object, MAP_SECTION, offset, size, address, err));
    }
    if (in.overrun)
        return SM_BAD_FILE(err, start, "a segment's sections run past the end of its command");
    return SM_OK;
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

    for (uint64_t i = 0; i < commands; i++) {
        size_t start = in.offset;
        uint64_t type = sm_read(&in, 4);
        uint64_t size = sm_read(&in, 4);
        sm_reader body = in;
        if (in.overrun || size < 8 || !sm_read_bytes(&in, size - 8))
            return SM_BAD_FILE(err, start, "load command %" PRIu64 " is truncated", i);
        body.size = in.offset;
        if (type == (word == 8 ? SEGMENT_COMMAND_64 : SEGMENT_COMMAND) &&
            file_type != DEBUG_COMPANION)
            SM_TRY(read_segment(object, body, word, err));
    }
    return SM_OK;
}
