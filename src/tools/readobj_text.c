#include "tools/readobj_text.h"

#include "tools/cli.h"

#include <string.h>

/* A large map is millions of short numbers, and printf would be nearly all of the time. */
typedef struct text {
    size_t length;
    char bytes[65536];
} text;

#define LONGEST_PIECE 128

static void flush(text *out)
{
    fwrite(out->bytes, 1, out->length, stdout);
    out->length = 0;
}

static inline void put(text *out, const char *literal)
{
    if (out->length > sizeof out->bytes - LONGEST_PIECE)
        flush(out);
    size_t length = strlen(literal);
    memcpy(out->bytes + out->length, literal, length);
    out->length += length;
}

static inline void put_number(text *out, const char *before, uint64_t number)
{
    put(out, before);
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    out->length += digits;
    for (char *at = out->bytes + out->length; digits--; number /= 10)
        *--at = (char)('0' + number % 10);
}

static void put_offset(text *out, int64_t offset)
{
    if (offset < 0)
        put_number(out, " + -", -(uint64_t)offset);
    else
        put_number(out, " + ", (uint64_t)offset);
}

static void put_location(text *out, const sm_blob *blob, sm_location location)
{
    switch (location.kind) {
    case SM_LOCATION_REGISTER:
        put_number(out, ": Register R#", location.reg);
        break;
    case SM_LOCATION_DIRECT:
        put_number(out, ": Direct R#", location.reg);
        put_offset(out, location.value);
        break;
    case SM_LOCATION_INDIRECT:
        put_number(out, ": Indirect [R#", location.reg);
        put_offset(out, location.value);
        put(out, "]");
        break;
    case SM_LOCATION_CONSTANT:
        put_number(out, ": Constant ", (uint32_t)location.value);
        break;
    case SM_LOCATION_CONSTANT_INDEX:
        put_number(out, ": ConstantIndex #", (uint64_t)location.value);
        put_number(out, " (", sm_blob_constant(blob, (uint32_t)location.value));
        put(out, ")");
        break;
    }
    if (blob->version >= 3)
        put_number(out, ", size: ", location.size);
}

static void put_record(text *out, const sm_blob *blob, const sm_record *record)
{
    put_number(out, "\n  Record ID: ", record->id);
    put_number(out, ", instruction offset: ", record->instruction_offset);
    put_number(out, "\n    ", record->location_count);
    put(out, " locations:");
    for (uint32_t i = 0; i < record->location_count; i++) {
        put_number(out, "\n      #", i + 1);
        put_location(out, blob, sm_record_location(record, i));
    }
    put_number(out, "\n    ", record->live_out_count);
    put(out, " live-outs: [ ");
    for (uint32_t i = 0; i < record->live_out_count; i++) {
        sm_live_out live_out = sm_record_live_out(record, i);
        put_number(out, "R#", live_out.reg);
        put_number(out, " (", live_out.size);
        put(out, "-bytes) ");
    }
    put(out, blob->version >= 3 ? "]" : "]\n");
}

void print_readobj_blob(const sm_blob *blob)
{
    text buffer;
    text *out = &buffer;
    out->length = 0;
    put_number(out, "LLVM StackMap Version: ", blob->version);
    put_number(out, "\nNum Functions: ", blob->function_count);
    for (uint32_t i = 0; i < blob->function_count; i++) {
        sm_function function = sm_blob_function(blob, i);
        put_number(out, "\n  Function address: ", function.address);
        put_number(out, ", stack size: ", function.stack_size);
        if (blob->version >= 2)
            put_number(out, ", callsite record count: ", function.record_count);
    }
    put_number(out, "\nNum Constants: ", blob->constant_count);
    for (uint32_t i = 0; i < blob->constant_count; i++) {
        put_number(out, "\n  #", (uint64_t)i + 1);
        put_number(out, ": ", sm_blob_constant(blob, i));
    }
    put_number(out, "\nNum Records: ", blob->record_count);
    sm_record record;
    for (bool more = sm_blob_first_record(blob, &record); more;
         more = sm_blob_next_record(blob, &record))
        put_record(out, blob, &record);
    put(out, "\n");
    flush(out);
}

void print_readobj_preamble(const char *name, const sm_object_info *info)
{
    fputs("\nFile: ", stdout);
    put_name(name, stdout);
    printf("\nFormat: %s\nArch: %s\nAddressSize: %ubit\n", info->format, info->arch,
           info->address_bits);
    if (info->kind != SM_OBJECT_ELF)
        return;
    fputs("LoadName: ", stdout);
    put_name(info->load_name ? info->load_name : "<Not found>", stdout);
    putchar('\n');
}
