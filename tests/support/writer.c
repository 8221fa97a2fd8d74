#include "support/writer.h"

#include "base/reader.h"

void put(writer *out, size_t width, uint64_t value)
{
    uint8_t bytes[8];
    sm_store(bytes, width, out->big_endian, value);
    put_bytes(out, bytes, width);
}

void put_bytes(writer *out, const void *bytes, size_t size)
{
    if (!SM_RESERVE(&out->bytes, size + 1))
        abort();
    if (size)
        memcpy(out->bytes.items + out->bytes.count, bytes, size);
    out->bytes.count += size;
}

void put_uleb(writer *out, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        put(out, 1, value | 0x80);
    put(out, 1, value);
}

void put_padding(writer *out, size_t alignment)
{
    while (out->bytes.count % alignment)
        put(out, 1, 0);
}

void writer_fini(writer *out)
{
    free(out->bytes.items);
    *out = (writer){0};
}

static void put_record(writer *out, unsigned version, const test_record *record)
{
    put(out, 8, record->id);
    put(out, 4, record->offset);
    put(out, 2, 0);
    put(out, 2, record->location_count);
    for (size_t i = 0; i < record->location_count; i++) {
        const sm_location *location = &record->locations[i];
        put(out, 1, location->kind);
        put(out, 1, version == 3 ? 0 : location->size);
        if (version == 3)
            put(out, 2, location->size);
        put(out, 2, location->reg);
        if (version == 3)
            put(out, 2, 0);
        put(out, 4, (uint64_t)location->value);
    }
    put_padding(out, 8);
    put(out, 2, 0);
    put(out, 2, record->live_out_count);
    for (size_t i = 0; i < record->live_out_count; i++) {
        put(out, 2, record->live_outs[i].reg);
        put(out, 1, 0);
        put(out, 1, record->live_outs[i].size);
    }
    put_padding(out, 8);
}

void put_blob(writer *out, const test_blob *blob)
{
    size_t records = 0;
    for (size_t i = 0; i < blob->function_count; i++)
        records += blob->functions[i].record_count;
    put(out, 1, blob->version);
    put_padding(out, 4);
    put(out, 4, blob->function_count);
    put(out, 4, blob->constant_count);
    put(out, 4, records);
    for (size_t i = 0; i < blob->function_count; i++) {
        put(out, 8, blob->functions[i].address);
        put(out, 8, blob->functions[i].stack_size);
        if (blob->version > 1)
            put(out, 8, blob->functions[i].record_count);
    }
    for (size_t i = 0; i < blob->constant_count; i++)
        put(out, 8, blob->constants[i]);
    for (size_t i = 0; i < blob->function_count; i++) {
        for (size_t r = 0; r < blob->functions[i].record_count; r++)
            put_record(out, blob->version, &blob->functions[i].records[r]);
    }
}

static void end_entry(writer *out, size_t start)
{
    put_padding(out, 4);
    sm_store(out->bytes.items + start, 4, false, out->bytes.count - start - 4);
}

void put_cie(writer *out)
{
    put(out, 8, 0);
    put_bytes(out, "\1\0\1\x78", 4); /* Version 1, no augmentation, factors 1 and -8. */
    put(out, 1, COLUMN_REGISTER(SM_NATIVE_ARCH->ra_column));
    end_entry(out, 0);
}

void put_fde(writer *out, uint64_t start, uint64_t length, const void *program, size_t size)
{
    size_t entry = out->bytes.count;
    put(out, 4, 0);
    put(out, 4, entry + 4);
    put(out, 8, start);
    put(out, 8, length);
    put_bytes(out, program, size);
    end_entry(out, entry);
}

static void put_saved(writer *program, unsigned column, unsigned word)
{
    put(program, 1, 0x05); /* DW_CFA_offset_extended */
    put_uleb(program, COLUMN_REGISTER(column));
    put_uleb(program, word);
}

void put_simple_fde(writer *out, uint64_t start, uint64_t length, const test_row *row)
{
    writer program = {0};
    put(&program, 1, 0x0c); /* DW_CFA_def_cfa */
    put_uleb(&program, COLUMN_REGISTER(row->cfa_column));
    put_uleb(&program, row->cfa_offset);
    put_saved(&program, SM_NATIVE_ARCH->ra_column, 1);
    for (unsigned column = 0; column < SM_MAX_PRESERVED; column++) {
        if (row->saved_word[column])
            put_saved(&program, column, row->saved_word[column]);
    }
    put_fde(out, start, length, program.bytes.items, program.bytes.count);
    writer_fini(&program);
}
