/* COFF objects, their bigobj form, and linked PE images. */
#include "object/object.h"

#define MAP_SECTION ".llvm_stackmaps"
#define CUT_MAP_SECTION ".llvm_st" /* What is left of the name in an image. */
#define NAME_SIZE 8
#define SECTION_HEADER_SIZE 40
#define PE_POINTER_AT 0x3c

static const sm_target_name targets[] = {
    {0x8664, 64, false, "COFF-x86-64", "x86_64"},
    {0xaa64, 64, false, "COFF-ARM64", "aarch64"},
    {0xa641, 64, false, "COFF-ARM64EC", "aarch64"},
    {0x014c, 32, false, "COFF-i386", "i386"},
    {0x01c4, 32, false, "COFF-ARM", "thumb"},
    {0, 32, false, "COFF-<unknown arch>", "unknown"},
};

typedef struct header {
    uint32_t machine;
    uint64_t section_count;
    uint64_t strings_at;
} header;

/* Leaves `in` at the first section header. */
static header read_header(sm_reader *in, bool is_big)
{
    header head;
    sm_read_bytes(in, is_big ? 6 : 0);
    head.machine = (uint32_t)sm_read(in, 2);
    sm_read_bytes(in, is_big ? 36 : 0);
    head.section_count = sm_read(in, is_big ? 4 : 2);
    sm_read_bytes(in, is_big ? 0 : 4);
    head.strings_at = sm_read(in, 4);
    head.strings_at += sm_read(in, 4) * (is_big ? 20 : 18); /* They follow the symbols. */
    if (!is_big)
        sm_read_bytes(in, sm_read(in, 2) + 2);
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
static bool names_map(const sm_object *object, const header *head, const uint8_t *field)
{
    sm_reader name = sm_reader_at(object->file.data, object->file.size,
                                  head->strings_at + long_name_offset(field), false);
    const uint8_t *text = sm_read_bytes(&name, sizeof MAP_SECTION);
    size_t length = strlen(MAP_SECTION);
    return field[0] == '/' && text && memcmp(text, MAP_SECTION, length) == 0 &&
           (text[length] == '\0' || text[length] == '$');
}

static sm_status read_section(sm_object *object, const header *head, bool is_image, sm_reader *in,
                              sm_error *err)
{
    size_t start = in->offset;
    const uint8_t *name = sm_read_bytes(in, NAME_SIZE);
    uint64_t loaded_size = sm_read(in, 4);
    uint64_t address = sm_read(in, 4);
    uint64_t size = sm_read(in, 4);
    uint64_t offset = sm_read(in, 4);
    sm_read_bytes(in, start + SECTION_HEADER_SIZE - in->offset);
    if (!name || in->overrun)
        return SM_BAD_FILE(err, start, "truncated: a section header runs past the end of the file");

    bool is_cut = is_image && memcmp(name, CUT_MAP_SECTION, NAME_SIZE) == 0;
    if (!is_cut && !names_map(object, head, name))
        return SM_OK;
    /* An image's stored size is rounded up. */
    return sm_object_add_map(object, is_cut ? CUT_MAP_SECTION : MAP_SECTION, offset,
                             is_image ? sm_min(size, loaded_size) : size, address, err);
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
    header head = read_header(&in, type == SM_FILE_BIG_COFF);
    if (in.overrun)
        return SM_BAD_FILE(err, 0, "truncated: the COFF header runs past the end of the file");

    const sm_target_name *target = targets;
    while (target->machine && target->machine != head.machine)
        target++;
    object->info.kind = SM_OBJECT_COFF;
    sm_object_set_target(object, target, head.machine, target->bits, false);
    for (uint64_t i = 0; i < head.section_count; i++)
        SM_TRY(read_section(object, &head, type == SM_FILE_PE, &in, err));
    return SM_OK;
}
