/* A copy of a map for debuggers, at a few bytes a record. */
#include "base/hash.h"
#include "base/vector.h"
#include "format/descriptor.h"
#include "format/layout.h"

#define REMEMBERED 512
#define LONGEST_NUMBER 10
#define AFTER_OFFSET (4 * (SM_OFFSET_WORD + 1))

typedef struct literal {
    const uint8_t *record;
    uint32_t size, number;
} literal;

typedef struct packer {
    SM_VECTOR(uint8_t) out;
    uint32_t literal_count;
    literal recent[REMEMBERED];
} packer;

static void put_number(packer *pack, uint64_t value)
{
    pack->out.count += sm_write_uleb(value, pack->out.items + pack->out.count);
}

static bool put_words(packer *pack, const uint8_t *bytes, size_t size)
{
    if (!SM_RESERVE(&pack->out, LONGEST_NUMBER + size / 4 * 5))
        return false;
    put_number(pack, size / 4);
    for (size_t at = 0; at < size; at += 4)
        put_number(pack, sm_load(bytes + at, 4, false));
    return true;
}

static bool put_record(packer *pack, const sm_record *record)
{
    if (!SM_RESERVE(&pack->out, 2 * LONGEST_NUMBER))
        return false;
    size_t size = sm_record_size(record->version, record->location_count, record->live_out_count);
    uint64_t hash =
        sm_hash_bytes(record->id, record->data + SM_RECORD_HEAD_SIZE, size - SM_RECORD_HEAD_SIZE);
    literal *known = &pack->recent[hash % REMEMBERED];
    bool is_known =
        known->size == size && memcmp(known->record, record->data, 8) == 0 &&
        memcmp(known->record + AFTER_OFFSET, record->data + AFTER_OFFSET, size - AFTER_OFFSET) == 0;
    put_number(pack, record->instruction_offset);
    put_number(pack, is_known ? known->number : 0);
    if (is_known)
        return true;
    *known = (literal){record->data, (uint32_t)size, ++pack->literal_count};
    return put_words(pack, record->data, size);
}

sm_status sm_pack_map(const sm_blob *blobs, size_t count, sm_bytes *packed, sm_error *err)
{
    packer pack = {0};
    bool fits = true;
    for (const sm_blob *blob = blobs; fits && count--; blob++) {
        sm_record record;
        fits = put_words(&pack, blob->data, (size_t)sm_records_offset(blob));
        for (bool more = sm_blob_first_record(blob, &record); more && fits;
             more = sm_blob_next_record(blob, &record))
            fits = put_record(&pack, &record);
    }
    uint8_t *exact = fits && pack.out.count ? realloc(pack.out.items, pack.out.count) : NULL;
    if (!fits || (pack.out.count && !exact)) {
        free(pack.out.items);
        return SM_OUT_OF_MEMORY(err);
    }
    *packed = (sm_bytes){exact, pack.out.count};
    return SM_OK;
}
