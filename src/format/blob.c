/* Reads the parts of a blob that parser.c has checked. */
#include "format/layout.h"

static uint64_t blob_word(const sm_blob *blob, size_t offset)
{
    return sm_load(blob->data + offset, 8, blob->order == SM_ORDER_BIG);
}

sm_function sm_blob_function(const sm_blob *blob, uint32_t index)
{
    size_t at = SM_HEADER_SIZE + index * sm_function_entry_size(blob->version);
    return (sm_function){
        .address = blob_word(blob, at),
        .stack_size = blob_word(blob, at + 8),
        .record_count = blob->version == 1 ? 0 : blob_word(blob, at + 16),
        .offset = blob->offset + at,
    };
}

uint64_t sm_blob_constant(const sm_blob *blob, uint32_t index)
{
    return blob_word(blob, (size_t)sm_constants_offset(blob) + (size_t)index * SM_CONSTANT_SIZE);
}

/* LLVM lists a function only if it has a record, which settles two cases. */
static uint32_t version_1_owner(const sm_blob *blob, uint32_t record_index)
{
    if (blob->function_count == 1)
        return 0;
    return blob->function_count == blob->record_count ? record_index : SM_UNKNOWN_FUNCTION;
}

static void find_owner(const sm_blob *blob, sm_record *record)
{
    if (blob->version == 1) {
        record->function = version_1_owner(blob, record->index);
        return;
    }
    while (record->left_in_function == 0) {
        record->function++;
        record->left_in_function = (uint32_t)sm_blob_function(blob, record->function).record_count;
    }
    record->left_in_function--;
}

static void read_record(const sm_blob *blob, sm_record *record)
{
    sm_decode_record(record, blob->data + (record->offset - blob->offset));
    find_owner(blob, record);
}

bool sm_blob_first_record(const sm_blob *blob, sm_record *record)
{
    if (blob->record_count == 0)
        return false;
    *record = (sm_record){
        .offset = blob->offset + (size_t)sm_records_offset(blob),
        .left_in_function = (uint32_t)sm_blob_function(blob, 0).record_count,
        .version = (uint8_t)blob->version,
        .big_endian = blob->order == SM_ORDER_BIG,
    };
    read_record(blob, record);
    return true;
}

bool sm_blob_next_record(const sm_blob *blob, sm_record *record)
{
    if (record->index + 1 >= blob->record_count)
        return false;
    record->index++;
    record->offset += sm_record_size(blob->version, record->location_count, record->live_out_count);
    read_record(blob, record);
    return true;
}

sm_location sm_record_location(const sm_record *record, uint32_t index)
{
    return sm_location_at(record, index);
}

sm_live_out sm_record_live_out(const sm_record *record, uint32_t index)
{
    const uint8_t *at = record->data +
                        sm_live_outs_offset(record->version, record->location_count) +
                        SM_LIVE_OUT_HEAD_SIZE + (size_t)index * SM_LIVE_OUT_SIZE;
    return (sm_live_out){.reg = (uint16_t)sm_load(at, 2, record->big_endian), .size = at[3]};
}
