#include "base/vector.h"
#include "format/descriptor.h"
#include "format/layout.h"

typedef struct stretch {
    size_t offset, size;
} stretch;

typedef struct unpacker {
    sm_reader in;
    size_t limit;
    SM_VECTOR(uint8_t) out;
    SM_VECTOR(stretch) literals;
} unpacker;

static sm_status damaged(const unpacker *unpack, sm_error *err)
{
    return SM_FAIL(err, SM_ERR_MALFORMED, unpack->in.offset,
                   "offset 0x%zx: the packed stack map is damaged", unpack->in.offset);
}

static sm_status extend(unpacker *unpack, size_t size, stretch *added, sm_error *err)
{
    if (size > unpack->limit - unpack->out.count)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "the packed stack map holds more than %zu bytes",
                       unpack->limit);
    if (!SM_RESERVE(&unpack->out, size) || !unpack->out.items)
        return SM_OUT_OF_MEMORY(err);
    *added = (stretch){unpack->out.count, size};
    unpack->out.count += size;
    return SM_OK;
}

/* A blob's head and a record are both at least as long as a header. */
static sm_status take_words(unpacker *unpack, stretch *added, sm_error *err)
{
    uint64_t count = sm_read_uleb(&unpack->in);
    if (count < SM_HEADER_SIZE / 4 || count > sm_reader_left(&unpack->in))
        return damaged(unpack, err);
    SM_TRY(extend(unpack, (size_t)count * 4, added, err));
    for (size_t at = 0; at < added->size; at += 4)
        sm_store(unpack->out.items + added->offset + at, 4, false, sm_read_uleb(&unpack->in));
    return SM_OK;
}

static sm_status take_record(unpacker *unpack, sm_error *err)
{
    uint64_t offset = sm_read_uleb(&unpack->in);
    uint64_t number = sm_read_uleb(&unpack->in);
    stretch record;
    if (number > unpack->literals.count)
        return damaged(unpack, err);
    if (number) {
        stretch original = unpack->literals.items[number - 1];
        SM_TRY(extend(unpack, original.size, &record, err));
        memcpy(unpack->out.items + record.offset, unpack->out.items + original.offset, record.size);
    } else {
        SM_TRY(take_words(unpack, &record, err));
        if (!SM_APPEND(&unpack->literals, record))
            return SM_OUT_OF_MEMORY(err);
    }
    sm_store(unpack->out.items + record.offset + 4 * SM_OFFSET_WORD, 4, false, offset);
    return SM_OK;
}

static sm_status take_blobs(unpacker *unpack, sm_error *err)
{
    while (sm_reader_left(&unpack->in)) {
        stretch head;
        SM_TRY(take_words(unpack, &head, err));
        uint64_t records = sm_load(unpack->out.items + head.offset + SM_HEADER_SIZE - 4, 4, false);
        while (records--)
            SM_TRY(take_record(unpack, err));
    }
    return unpack->in.overrun ? damaged(unpack, err) : SM_OK;
}

sm_status sm_unpack_map(sm_bytes packed, size_t limit, sm_bytes *section, sm_error *err)
{
    unpacker unpack = {.in = sm_reader_at(packed.data, packed.size, 0, false), .limit = limit};
    sm_status status = take_blobs(&unpack, err);
    free(unpack.literals.items);
    if (status != SM_OK)
        free(unpack.out.items);
    *section = status == SM_OK ? (sm_bytes){unpack.out.items, unpack.out.count} : (sm_bytes){0};
    return status;
}
