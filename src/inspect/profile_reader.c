#include "inspect/profile_reader.h"

#include "object/identify.h"

#include <zlib.h>

#define LONGEST_KEY 1024

/* A real profile is far within these, as its keys and addresses do not compress away. */
#define FREE_MODULES 1024
#define FREE_SAFEPOINTS (UINT64_C(1) << 24)
#define SAFEPOINTS_A_BYTE 16

static const char *const section_names[SM_PROFILE_SECTIONS] = {"modules", "counts"};

typedef struct section {
    bool is_present, is_compressed;
    uint64_t offset, stored_size, size;
    uint8_t *unpacked;
    sm_reader in;
} section;

static sm_status read_entry(sm_reader *in, section *known, uint64_t *end, sm_error *err)
{
    size_t at = in->offset;
    uint64_t type = sm_read(in, 4);
    uint64_t flags = sm_read(in, 4);
    section found = {true, flags & SM_PROFILE_COMPRESSED, .offset = sm_read(in, 8)};
    found.stored_size = sm_read(in, 8);
    found.size = sm_read(in, 8);
    if (in->overrun || !sm_fits(found.offset, found.stored_size, in->size))
        return SM_BAD_FILE(err, at, "truncated: a profile's section runs past the end of the file");
    *end = sm_max(*end, sm_max(found.offset + found.stored_size, in->offset));
    if (type < 1 || type > SM_PROFILE_SECTIONS)
        return SM_OK;

    const char *name = section_names[type - 1];
    if (found.size > SM_LARGEST_PROFILE_SECTION)
        return SM_FAIL(err, SM_ERR_LIMIT, at,
                       "file offset 0x%zx: the %s section claims %" PRIu64
                       " bytes, and the limit is 256 MiB",
                       at, name, found.size);
    if (flags & ~(uint64_t)SM_PROFILE_COMPRESSED || known[type - 1].is_present ||
        (!found.is_compressed && found.size != found.stored_size))
        return SM_BAD_FILE(err, at, "the %s section has unknown flags, two sizes, or a twin", name);
    known[type - 1] = found;
    return SM_OK;
}

static sm_status read_table(sm_bytes file, section *known, sm_error *err)
{
    sm_reader in = sm_reader_at(file.data, file.size, 0, false);
    if (!file.size || memcmp(file.data, SM_PROFILE_MAGIC, sm_min(file.size, 8)) != 0)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "not a profile that STACKMAP_PROFILE wrote%s",
                       sm_identify(file) == SM_FILE_ELF ? ": it is an ELF file" : "");
    sm_read(&in, 8);
    uint64_t version = sm_read(&in, 4);
    if (version > SM_PROFILE_VERSION)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 8,
                       "a profile of version %" PRIu64 " needs a newer libstackmap; this one reads "
                       "version %d",
                       version, SM_PROFILE_VERSION);
    uint64_t count = sm_read(&in, 4);
    uint64_t checksum = sm_read(&in, 8);
    if (in.overrun || !version)
        return SM_BAD_FILE(err, 0, "the profile's header is truncated or damaged");

    uint64_t end = in.offset;
    while (count--)
        SM_TRY(read_entry(&in, known, &end, err));
    if (end != file.size)
        return SM_BAD_FILE(err, end,
                           "bytes follow the last section; profiles are joined by merging");
    if (checksum != sm_profile_checksum(file))
        return SM_BAD_FILE(err, SM_PROFILE_CHECKSUM_AT, "the checksum is wrong: it is corrupted");
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; i++) {
        if (!known[i].is_present)
            return SM_BAD_FILE(err, SM_PROFILE_HEADER_SIZE, "the %s section is missing",
                               section_names[i]);
    }
    return SM_OK;
}

static sm_status open_section(sm_bytes file, section *opened, sm_error *err)
{
    const uint8_t *bytes = file.data + opened->offset;
    if (opened->is_compressed) {
        uLongf size = (uLongf)opened->size;
        uLong stored_size = (uLong)opened->stored_size;
        if (!(opened->unpacked = malloc((size_t)size + 1)))
            return SM_OUT_OF_MEMORY(err);
        int result = uncompress2(opened->unpacked, &size, bytes, &stored_size);
        if (result == Z_MEM_ERROR)
            return SM_OUT_OF_MEMORY(err);
        if (result != Z_OK || size != opened->size || stored_size != opened->stored_size)
            return SM_BAD_FILE(err, opened->offset, "a section is not zlib data of its two sizes");
        bytes = opened->unpacked;
    }
    opened->in = sm_reader_at(bytes, (size_t)opened->size, 0, false);
    return SM_OK;
}

static sm_status malformed(const section *all, size_t which, const char *cause, sm_error *err)
{
    return SM_FAIL(err, SM_ERR_MALFORMED, all[which].offset, "the %s section: offset 0x%zx: %s",
                   section_names[which], all[which].in.offset, cause);
}

static sm_status read_counts(section *all, sm_profile_count *counts, size_t count, sm_error *err)
{
    sm_reader *in = &all[SM_PROFILE_COUNTS].in;
    for (size_t i = 0; i < count; i++) {
        uint64_t previous = i ? counts[i - 1].address : 0;
        counts[i].address = previous + sm_read_uleb(in);
        counts[i].frames = sm_read_uleb(in);
        if (in->overrun || (i && counts[i].address <= previous))
            return malformed(all, SM_PROFILE_COUNTS, "it ends early, or is out of order", err);
    }
    return SM_OK;
}

static sm_status read_module(section *all, uint64_t *safepoints_left, sm_profile_modules *modules,
                             sm_error *err)
{
    sm_reader *in = &all[SM_PROFILE_MODULES].in;
    uint64_t kind = sm_read_uleb(in);
    uint64_t key_size = sm_read_uleb(in);
    const uint8_t *key = sm_read_bytes(in, key_size);
    const char *name = sm_read_string(in);
    uint64_t count = sm_read_uleb(in);
    if (!key || in->overrun || !key_size || key_size > LONGEST_KEY ||
        kind < SM_PROFILE_KEY_BUILD_ID || kind > SM_PROFILE_KEY_ADDED_HASH)
        return malformed(all, SM_PROFILE_MODULES, "a module is cut short, or has a bad key", err);
    if (count > sm_reader_left(&all[SM_PROFILE_COUNTS].in) / 2)
        return malformed(all, SM_PROFILE_COUNTS, "it is too short for a module's safepoints", err);
    if (__builtin_sub_overflow(*safepoints_left, count, safepoints_left))
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "the profile unpacks to over 2^24 safepoints, and over %d for each of its "
                       "bytes",
                       SAFEPOINTS_A_BYTE);
    if (!SM_RESERVE(modules, 1))
        return SM_OUT_OF_MEMORY(err);

    uint8_t *key_copy = malloc((size_t)key_size);
    sm_profile_count *counts = calloc((size_t)count + 1, sizeof *counts);
    sm_profile_module *module = &modules->items[modules->count++];
    *module = (sm_profile_module){strdup(name),         key_copy, (size_t)key_size,
                                  (sm_profile_key)kind, counts,   (size_t)count};
    if (!module->name || !key_copy || !counts)
        return SM_OUT_OF_MEMORY(err);
    memcpy(key_copy, key, module->key_size);
    return read_counts(all, counts, module->safepoint_count, err);
}

static sm_status read_sections(sm_bytes file, section *all, sm_profile_modules *modules,
                               sm_error *err)
{
    SM_TRY(read_table(file, all, err));
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; i++)
        SM_TRY(open_section(file, &all[i], err));
    uint64_t safepoints_left = sm_max(FREE_SAFEPOINTS, SAFEPOINTS_A_BYTE * file.size);
    while (sm_reader_left(&all[SM_PROFILE_MODULES].in)) {
        if (modules->count == sm_max(FREE_MODULES, file.size))
            return SM_FAIL(err, SM_ERR_LIMIT, 0,
                           "the profile unpacks to more modules than it has bytes");
        SM_TRY(read_module(all, &safepoints_left, modules, err));
    }
    if (sm_reader_left(&all[SM_PROFILE_COUNTS].in))
        return malformed(all, SM_PROFILE_COUNTS, "bytes are left over", err);
    return SM_OK;
}

sm_status sm_read_profile(sm_bytes file, sm_profile_modules *modules, sm_error *err)
{
    section all[SM_PROFILE_SECTIONS] = {0};
    sm_status status = read_sections(file, all, modules, err);
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; i++)
        free(all[i].unpacked);
    return status;
}

void sm_profile_module_fini(sm_profile_module *module)
{
    free((void *)module->name);
    free((void *)module->key);
    free((void *)module->safepoints);
}
