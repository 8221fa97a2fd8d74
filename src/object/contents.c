/* A section's bytes as their reader needs them: decompressed and relocated. */
#include "object/object.h"

#include <elf.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Deflate cannot do better than 1032 to 1, so a claim past this is false or a bomb. */
#define LARGEST_RATIO 1100
#define LARGEST_DECOMPRESSED (UINT64_C(4) << 30)

enum {
    ZLIB = 1,
    ZSTD = 2
};

typedef struct compression {
    uint64_t method; /* 0 for none. */
    uint64_t size;
} compression;

/* Leaves `in` at the compressed bytes. */
static compression read_compression(const sm_object *object, const sm_section *section,
                                    sm_reader *in)
{
    compression found = {0};
    if (object->info.kind == SM_OBJECT_ELF && section->flags & SHF_COMPRESSED) {
        size_t word = object->elf.header.word;
        found.method = sm_read(in, 4);
        sm_read_bytes(in, word - 4);
        found.size = sm_read(in, word);
        sm_read_bytes(in, word);
        found.method = found.method ? found.method : UINT32_MAX;
    } else if (strncmp(sm_section_name(section), ".zdebug", strlen(".zdebug")) == 0) {
        in->big_endian = true;
        sm_read_bytes(in, strlen("ZLIB"));
        found = (compression){ZLIB, sm_read(in, 8)};
    }
    return found;
}

static sm_status inflate_exactly(compression how, sm_reader in, uint8_t *out)
{
    const uint8_t *from = in.data + in.offset;
    if (in.overrun || (how.method != ZSTD && how.method != ZLIB))
        return SM_ERR_MALFORMED;
    if (how.method == ZSTD) {
        size_t result = ZSTD_decompress(out, (size_t)how.size, from, sm_reader_left(&in));
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            return SM_ERR_MEMORY;
        return result == how.size ? SM_OK : SM_ERR_MALFORMED;
    }
    uLongf size = (uLongf)how.size;
    int result = uncompress(out, &size, from, sm_reader_left(&in));
    if (result == Z_MEM_ERROR)
        return SM_ERR_MEMORY;
    return result == Z_OK && size == how.size ? SM_OK : SM_ERR_MALFORMED;
}

static sm_status decompress(const sm_object *object, const sm_section *section, compression how,
                            sm_reader in, sm_contents *contents, sm_error *err)
{
    if (how.size > sm_min(in.size * LARGEST_RATIO, LARGEST_DECOMPRESSED))
        return SM_FAIL(err, SM_ERR_LIMIT, section->offset,
                       "file offset 0x%" PRIx64 ": %.64s claims %" PRIu64 " bytes decompressed; "
                       "the limit is 4 GiB, and %d times its own size",
                       section->offset, sm_section_name(section), how.size, LARGEST_RATIO);

    size_t size = (size_t)how.size;
    if (!(contents->owned = malloc(size + 1)))
        return SM_OUT_OF_MEMORY(err);
    contents->bytes = (sm_bytes){contents->owned, size};
    sm_status inflated = inflate_exactly(how, in, contents->owned);
    if (inflated == SM_ERR_MEMORY)
        return SM_OUT_OF_MEMORY(err);
    if (inflated != SM_OK)
        return SM_BAD_FILE(err, section->offset, "%.64s is not valid zlib or zstd data of its size",
                           sm_section_name(section));
    if (!section->relocations_size)
        return SM_OK;
    return object->format->relocate(object, section, contents->owned, size, err);
}

sm_status sm_section_contents(const sm_object *object, const sm_section *section,
                              sm_contents *contents, sm_error *err)
{
    *contents = (sm_contents){0};
    SM_TRY(sm_section_bytes(object, section, &contents->bytes, err));
    sm_reader in = sm_reader_at(contents->bytes.data, contents->bytes.size, 0, object->big_endian);
    compression how = read_compression(object, section, &in);
    if (!how.method)
        return sm_section_relocated(object, section, contents, err);
    sm_status status = decompress(object, section, how, in, contents, err);
    if (status != SM_OK) {
        free(contents->owned);
        *contents = (sm_contents){0};
    }
    return status;
}
