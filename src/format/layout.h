/* The sizes of the section's pieces. docs/format.md has the whole layout. */
#ifndef SM_FORMAT_LAYOUT_H
#define SM_FORMAT_LAYOUT_H

#include "base/reader.h"
#include "format/pass_output.h"

#include <stackmap/format.h>

enum {
    SM_HEADER_SIZE = 16,
    SM_CONSTANT_SIZE = 8,
    SM_RECORD_HEAD_SIZE = 16,
    SM_LIVE_OUT_HEAD_SIZE = 4,
    SM_LIVE_OUT_SIZE = 4,
    SM_SMALLEST_RECORD = 24,
    SM_LEADING_CONSTANTS = 3, /* A statepoint's, before its deopt values. */
};

static inline size_t sm_function_entry_size(unsigned version)
{
    return version == 1 ? 16 : 24;
}

static inline size_t sm_location_size(unsigned version)
{
    return version == 3 ? 12 : 8;
}

/* The offsets below count from the start of the blob or of the record. */

static inline uint64_t sm_constants_offset(const sm_blob *blob)
{
    return SM_HEADER_SIZE + (uint64_t)blob->function_count * sm_function_entry_size(blob->version);
}

static inline uint64_t sm_records_offset(const sm_blob *blob)
{
    return sm_constants_offset(blob) + (uint64_t)blob->constant_count * SM_CONSTANT_SIZE;
}

static inline size_t sm_live_outs_offset(unsigned version, size_t locations)
{
    return (size_t)sm_align_up(SM_RECORD_HEAD_SIZE + locations * sm_location_size(version), 8);
}

static inline size_t sm_record_size(unsigned version, size_t locations, size_t live_outs)
{
    return sm_live_outs_offset(version, locations) +
           (size_t)sm_align_up(SM_LIVE_OUT_HEAD_SIZE + live_outs * SM_LIVE_OUT_SIZE, 8);
}

SM_INLINE sm_location sm_decode_location(const uint8_t *at, unsigned version, bool big_endian)
{
    bool wide = version == 3;
    sm_location location = {
        .kind = (sm_location_kind)at[0],
        .size = wide ? (uint16_t)sm_load(at + 2, 2, big_endian) : at[1],
        .reg = (uint16_t)sm_load(at + (wide ? 4 : 2), 2, big_endian),
        .value = (int32_t)sm_load(at + (wide ? 8 : 4), 4, big_endian),
    };
    if (location.kind == SM_LOCATION_CONSTANT_INDEX)
        location.value = (uint32_t)location.value;
    return location;
}

/* Its `version` and `big_endian` are set. */
SM_INLINE void sm_decode_record(sm_record *record, const uint8_t *at)
{
    bool big = record->big_endian;
    record->data = at;
    record->id = sm_load(at, 8, big);
    record->instruction_offset = (uint32_t)sm_load(at + 8, 4, big);
    record->location_count = (uint16_t)sm_load(at + 14, 2, big);
    at += sm_live_outs_offset(record->version, record->location_count);
    record->live_out_count = (uint16_t)sm_load(at + 2, 2, big);
}

/* Only a record tells where the next one is, so a loop over them would wait for each. */
SM_INLINE void sm_fetch_later_records(const uint8_t *record)
{
    for (uintptr_t ahead = 2048; ahead < 2048 + 3 * SM_CACHE_LINE; ahead += SM_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)record + ahead));
}

/* sm_blob_next_record(), where the next record is known to be of the same function. */
SM_INLINE void sm_step_in_function(sm_record *record)
{
    size_t size = sm_record_size(record->version, record->location_count, record->live_out_count);
    record->index++;
    record->offset += size;
    record->left_in_function--;
    sm_fetch_later_records(record->data);
    sm_decode_record(record, record->data + size);
}

/* sm_record_location(), for the library's own loops. */
SM_INLINE sm_location sm_location_at(const sm_record *record, size_t index)
{
    const uint8_t *at =
        record->data + SM_RECORD_HEAD_SIZE + index * sm_location_size(record->version);
    return sm_decode_location(at, record->version, record->big_endian);
}

SM_INLINE bool sm_has_runs(const sm_statepoint *parts)
{
    return parts->first_deopt + parts->deopt_count != parts->first_pair;
}

SM_INLINE bool sm_has_exposed_runs(const sm_record *record, const sm_statepoint *parts)
{
    return sm_has_runs(parts) &&
           sm_location_at(record, parts->first_pair - SM_TRAILER_LOCATIONS + 1).value &
               SM_RUNS_ARE_EXPOSED;
}

#endif
