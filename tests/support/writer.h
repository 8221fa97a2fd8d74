/* Writes stack maps and unwind data by hand, for what no compiler would emit. */
#ifndef TESTS_WRITER_H
#define TESTS_WRITER_H

#include "arch/native.h"
#include "base/vector.h"

#include <stackmap.h>

typedef struct writer {
    SM_VECTOR(uint8_t) bytes;
    bool big_endian;
} writer;

void put(writer *out, size_t width, uint64_t value);
void put_bytes(writer *out, const void *bytes, size_t size);
void put_uleb(writer *out, uint64_t value);
void put_padding(writer *out, size_t alignment);
void writer_fini(writer *out);

typedef struct test_record {
    uint64_t id;
    uint32_t offset;
    size_t location_count;
    const sm_location *locations;
    size_t live_out_count;
    const sm_live_out *live_outs;
} test_record;

typedef struct test_function {
    uint64_t address;
    uint64_t stack_size;
    size_t record_count;
    const test_record *records;
} test_function;

typedef struct test_blob {
    unsigned version;
    size_t function_count;
    const test_function *functions;
    size_t constant_count;
    const uint64_t *constants;
} test_blob;

void put_blob(writer *out, const test_blob *blob);

#define SP_REGISTER (SM_NATIVE_ARCH->register_of[SM_NATIVE_ARCH->sp_column])
#define COLUMN_REGISTER(column) (SM_NATIVE_ARCH->register_of[column])

#define CONSTANT(value) ((sm_location){SM_LOCATION_CONSTANT, 8, 0, value})
#define SLOT_OF(size, offset) ((sm_location){SM_LOCATION_INDIRECT, size, SP_REGISTER, offset})
#define SLOT(offset) SLOT_OF(8, offset)
#define OBJECT(offset) ((sm_location){SM_LOCATION_DIRECT, 8, SP_REGISTER, offset})
#define IN_COLUMN(column) ((sm_location){SM_LOCATION_REGISTER, 8, COLUMN_REGISTER(column), 0})
#define NO_DEOPT CONSTANT(0), CONSTANT(0), CONSTANT(0)

/* A count and a pointer, for the two members that follow each other. */
#define LIST(type, ...)                                    \
    sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]) \
    {                                                      \
        __VA_ARGS__                                        \
    }
#define LOCATIONS(...) LIST(sm_location, __VA_ARGS__)

/* An .eh_frame for the native CPU starts with this. Offsets in programs count words downwards. */
void put_cie(writer *out);
void put_fde(writer *out, uint64_t start, uint64_t length, const void *program, size_t size);

/* A function whose whole body has one row, with its return address just below the CFA. */
typedef struct test_row {
    unsigned cfa_column;
    uint32_t cfa_offset;
    uint8_t saved_word[SM_MAX_PRESERVED]; /* By column, in words below the CFA; 0 if not saved. */
} test_row;

void put_simple_fde(writer *out, uint64_t start, uint64_t length, const test_row *row);

#endif
