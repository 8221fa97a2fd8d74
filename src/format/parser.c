/* Finds each blob of a section and checks all of it, so that blob.c can trust what it reads. */
#include "base/error.h"
#include "format/layout.h"

#define BAD_BYTES(err, at, format, ...) \
    SM_FAIL(err, SM_ERR_MALFORMED, at, "offset 0x%zx: " format, (size_t)(at), ##__VA_ARGS__)

#define FORK_HINT "; is this the layout of a fork of LLVM?"

void sm_parser_init(sm_parser *parser, const void *section, size_t size, sm_byte_order order)
{
    if (order == SM_ORDER_NATIVE)
        order = SM_HOST_BIG_ENDIAN ? SM_ORDER_BIG : SM_ORDER_LITTLE;
    *parser = (sm_parser){.data = section, .size = size, .order = order};
}

bool sm_parser_more(sm_parser *parser)
{
    size_t at = parser->offset;
    while (at < parser->size && parser->data[at] == 0)
        at++;
    /* Blobs are 8-aligned, so a stray byte shows as a header with version 0. */
    parser->offset = at < parser->size ? at & ~(size_t)7 : at;
    return at < parser->size;
}

static sm_status read_header(sm_reader *in, sm_blob *blob, sm_error *err)
{
    size_t at = in->offset;
    size_t left = sm_reader_left(in);
    blob->version = (uint32_t)sm_read(in, 1);
    if (left && (blob->version < 1 || blob->version > 3))
        return SM_FAIL(err, blob->version ? SM_ERR_UNSUPPORTED : SM_ERR_MALFORMED, at,
                       "offset 0x%zx: unknown stack map version %u (1 to 3 are known)", at,
                       blob->version);

    uint64_t reserved = sm_read(in, 1);
    reserved |= sm_read(in, 2);
    blob->function_count = (uint32_t)sm_read(in, 4);
    blob->constant_count = (uint32_t)sm_read(in, 4);
    blob->record_count = (uint32_t)sm_read(in, 4);
    if (in->overrun)
        return BAD_BYTES(err, at, "truncated header: %zu of %d bytes", left, SM_HEADER_SIZE);
    if (reserved)
        return BAD_BYTES(err, at + 1, "the header's reserved bytes are not zero");

    uint64_t least = sm_records_offset(blob) + (uint64_t)blob->record_count * SM_SMALLEST_RECORD;
    if (least > left)
        return BAD_BYTES(err, at + 4,
                         "truncated: %u functions, %u constants and %u records need at least "
                         "%" PRIu64 " bytes, and %zu are left",
                         blob->function_count, blob->constant_count, blob->record_count, least,
                         left);
    return SM_OK;
}

static sm_status check_record_counts(const sm_blob *blob, sm_error *err)
{
    if (blob->record_count && !blob->function_count)
        return BAD_BYTES(err, blob->offset + 4, "counts do not add up: %u records and no function",
                         blob->record_count);
    if (blob->version == 1)
        return SM_OK;

    uint64_t unclaimed = blob->record_count;
    for (uint32_t i = 0; i < blob->function_count; i++) {
        sm_function function = sm_blob_function(blob, i);
        if (function.record_count > unclaimed)
            return BAD_BYTES(err, function.offset + 16,
                             "counts do not add up: function %u claims %" PRIu64
                             " records, and %" PRIu64 " are left" FORK_HINT,
                             i, function.record_count, unclaimed);
        unclaimed -= function.record_count;
    }
    if (unclaimed)
        return BAD_BYTES(err, blob->offset + 12,
                         "counts do not add up: no function claims %" PRIu64
                         " of the %u records" FORK_HINT,
                         unclaimed, blob->record_count);
    return SM_OK;
}

static sm_status check_locations(sm_reader *in, const sm_blob *blob, size_t count, sm_error *err)
{
    size_t size = sm_location_size(blob->version);
    for (size_t i = 0; i < count; i++) {
        size_t at = in->offset;
        const uint8_t *bytes = sm_read_bytes(in, size);
        if (!bytes)
            return BAD_BYTES(err, at, "truncated at location %zu of %zu", i + 1, count);

        sm_location location = sm_decode_location(bytes, blob->version, in->big_endian);
        if (bytes[0] < SM_LOCATION_REGISTER || bytes[0] > SM_LOCATION_CONSTANT_INDEX)
            return BAD_BYTES(err, at, "unknown location kind %u" FORK_HINT, bytes[0]);
        if (blob->version == 3 && (bytes[1] | bytes[6] | bytes[7]))
            return BAD_BYTES(err, at, "a location's reserved bytes are not zero" FORK_HINT);
        if (location.kind == SM_LOCATION_CONSTANT_INDEX && location.value >= blob->constant_count)
            return BAD_BYTES(err, at + size - 4,
                             "constant index %" PRId64 " is out of range: the pool holds %u",
                             location.value, blob->constant_count);
    }
    return SM_OK;
}

/*
 * Passes a whole, little-endian, version 3 record that names no pooled constant, as nearly all are.
 * Any other is left for check_record().
 */
SM_INLINE bool pass_usual_record(sm_reader *in)
{
    const uint64_t reserved_bits = UINT64_C(0xffff00000000ff00);
    const uint8_t *record = in->data + in->offset;
    size_t left = sm_reader_left(in);
    if (left < SM_SMALLEST_RECORD)
        return false;
    sm_fetch_later_records(record);
    size_t count = (size_t)sm_load(record + 14, 2, false);
    size_t live_outs_at = sm_live_outs_offset(3, count);
    if (left < live_outs_at + SM_LIVE_OUT_HEAD_SIZE)
        return false;
    size_t size = sm_record_size(3, count, (size_t)sm_load(record + live_outs_at + 2, 2, false));

    /* Less one, the kinds from Register to Constant fit in two bits. */
    uint64_t seen = 0;
    for (size_t i = 0; i < count; i++)
        seen |= sm_load(record + SM_RECORD_HEAD_SIZE + i * sm_location_size(3), 8, false) - 1;
    if (size > left || seen & (reserved_bits | 0xfc) || sm_load(record + 12, 2, false))
        return false;
    in->offset += size;
    return true;
}

static sm_status check_record(sm_reader *in, const sm_blob *blob, uint32_t index, sm_error *err)
{
    size_t start = in->offset;
    sm_read_bytes(in, 12);
    uint64_t reserved = sm_read(in, 2);
    size_t locations = (size_t)sm_read(in, 2);
    if (reserved)
        return BAD_BYTES(err, start + 12, "a record's reserved bytes are not zero" FORK_HINT);
    SM_TRY(check_locations(in, blob, locations, err));

    sm_read_bytes(in, start + sm_live_outs_offset(blob->version, locations) + 2 - in->offset);
    size_t live_outs = (size_t)sm_read(in, 2);
    sm_read_bytes(in, start + sm_record_size(blob->version, locations, live_outs) - in->offset);
    if (in->overrun)
        return BAD_BYTES(err, start, "truncated in record %u of %u", index + 1, blob->record_count);
    return SM_OK;
}

static sm_status parse_blob(const sm_parser *parser, sm_byte_order order, sm_blob *blob,
                            sm_error *err)
{
    sm_reader in = sm_reader_at(parser->data, parser->size, parser->offset, order == SM_ORDER_BIG);
    *blob = (sm_blob){.offset = in.offset, .order = order};
    SM_TRY(read_header(&in, blob, err));
    blob->data = parser->data + blob->offset;
    SM_TRY(check_record_counts(blob, err));

    sm_read_bytes(&in, sm_records_offset(blob) - SM_HEADER_SIZE);
    for (uint32_t i = 0; i < blob->record_count; i++) {
        if (blob->version != 3 || in.big_endian || !pass_usual_record(&in))
            SM_TRY(check_record(&in, blob, i, err));
    }
    blob->size = in.offset - blob->offset;
    return SM_OK;
}

static uint64_t sum_of_counts(const sm_parser *parser, bool big_endian)
{
    sm_reader in = sm_reader_at(parser->data, parser->size, parser->offset + 4, big_endian);
    uint64_t sum = 0;
    for (int i = 0; i < 3; i++)
        sum += sm_read(&in, 4);
    return sum;
}

/* The order that gives the smaller counts is nearly always right, so its error is the one told. */
static sm_status parse_in_either_order(sm_parser *parser, sm_blob *blob, sm_error *err)
{
    bool big = sum_of_counts(parser, true) < sum_of_counts(parser, false);
    sm_error likelier;
    if (parse_blob(parser, big ? SM_ORDER_BIG : SM_ORDER_LITTLE, blob, &likelier) != SM_OK &&
        parse_blob(parser, big ? SM_ORDER_LITTLE : SM_ORDER_BIG, blob, NULL) != SM_OK)
        return sm_error_copy(err, &likelier);
    if (blob->size > SM_HEADER_SIZE)
        parser->order = blob->order;
    return SM_OK;
}

sm_status sm_parser_next(sm_parser *parser, sm_blob *blob, sm_error *err)
{
    sm_parser_more(parser);
    SM_TRY(parser->order == SM_ORDER_DETECT ? parse_in_either_order(parser, blob, err)
                                            : parse_blob(parser, parser->order, blob, err));
    parser->offset += blob->size;
    return SM_OK;
}
