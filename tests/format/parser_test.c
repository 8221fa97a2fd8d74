#include "base/reader.h"
#include "support/testing.h"

static void put_sample(writer *out, unsigned version)
{
    test_record records[] = {
        {7, 0x11,
         LOCATIONS({SM_LOCATION_REGISTER, 4, 1230, 8}, {SM_LOCATION_DIRECT, 8, 6, -16},
                   {SM_LOCATION_INDIRECT, 64, 7, 24}, {SM_LOCATION_CONSTANT, 8, 0, -1},
                   {SM_LOCATION_CONSTANT_INDEX, 8, 0, 1}),
         LIST(sm_live_out, {3, 8}, {17, 16})},
        {UINT64_MAX, 0x22, 0, NULL, LIST(sm_live_out, {7, 8})},
        {9, 0x33, LOCATIONS(CONSTANT(1), CONSTANT(2)), 0, NULL},
    };
    put_blob(out, &(test_blob){version,
                               LIST(test_function, {0x1000, 24, 2, records},
                                    {0x2000, SM_DYNAMIC_STACK_SIZE, 1, records + 2}),
                               LIST(uint64_t, 5, UINT64_C(1) << 40)});
}

static sm_status parse_first(const writer *in, sm_blob *blob)
{
    sm_parser parser;
    sm_parser_init(&parser, in->bytes.items, in->bytes.count, SM_ORDER_DETECT);
    return sm_parser_next(&parser, blob, &last_error);
}

static void assert_location(const sm_record *record, uint32_t index, sm_location expected)
{
    sm_location found = sm_record_location(record, index);
    ck_assert_mem_eq(&found, &expected, sizeof found);
}

START_TEST(reads_every_field_in_each_version_and_order)
{
    unsigned version = 1 + _i / 2;
    writer out = {.big_endian = _i % 2};
    put_sample(&out, version);
    sm_blob blob;
    ASSERT_OK(parse_first(&out, &blob));
    ck_assert_uint_eq(blob.version, version);
    ck_assert_int_eq(blob.order, out.big_endian ? SM_ORDER_BIG : SM_ORDER_LITTLE);
    ck_assert_ptr_eq(blob.data, out.bytes.items);
    ck_assert_uint_eq(blob.size, out.bytes.count);
    ck_assert_uint_eq(sm_blob_constant(&blob, 1), UINT64_C(1) << 40);
    ck_assert_uint_eq(sm_blob_function(&blob, 0).record_count, version == 1 ? 0 : 2);
    ck_assert_uint_eq(sm_blob_function(&blob, 1).address, 0x2000);
    ck_assert_uint_eq(sm_blob_function(&blob, 1).stack_size, SM_DYNAMIC_STACK_SIZE);

    sm_record record;
    ck_assert(sm_blob_first_record(&blob, &record));
    ck_assert(record.id == 7 && record.instruction_offset == 0x11 && record.location_count == 5);
    assert_location(&record, 0, (sm_location){SM_LOCATION_REGISTER, 4, 1230, 8});
    assert_location(&record, 1, (sm_location){SM_LOCATION_DIRECT, 8, 6, -16});
    assert_location(&record, 2, (sm_location){SM_LOCATION_INDIRECT, 64, 7, 24});
    assert_location(&record, 3, CONSTANT(-1));
    assert_location(&record, 4, (sm_location){SM_LOCATION_CONSTANT_INDEX, 8, 0, 1});
    ck_assert(sm_record_live_out(&record, 1).reg == 17 &&
              sm_record_live_out(&record, 1).size == 16);

    ck_assert(sm_blob_next_record(&blob, &record));
    ck_assert(record.id == UINT64_MAX && record.live_out_count == 1);
    ck_assert_uint_eq(record.function, version == 1 ? SM_UNKNOWN_FUNCTION : 0);
    ck_assert(sm_blob_next_record(&blob, &record));
    ck_assert_uint_eq(record.instruction_offset, 0x33);
    ck_assert_uint_eq(record.function, version == 1 ? SM_UNKNOWN_FUNCTION : 1);
    ck_assert(!sm_blob_next_record(&blob, &record));
    writer_fini(&out);
}
END_TEST

START_TEST(finds_each_blob_among_zero_padding)
{
    writer out = {0};
    size_t offsets[3];
    for (unsigned i = 0; i < 3; i++) {
        put(&out, 8, 0);
        offsets[i] = out.bytes.count;
        put_sample(&out, 3 - i);
    }
    put(&out, 2, 0);

    sm_parser parser;
    sm_parser_init(&parser, out.bytes.items, out.bytes.count, SM_ORDER_LITTLE);
    for (unsigned i = 0; i < 3; i++) {
        sm_blob blob;
        ck_assert(sm_parser_more(&parser));
        ASSERT_OK(sm_parser_next(&parser, &blob, &last_error));
        ck_assert(blob.offset == offsets[i] && blob.version == 3 - i);
    }
    ck_assert(!sm_parser_more(&parser));
    writer_fini(&out);
}
END_TEST

START_TEST(passes_over_a_function_without_records)
{
    writer out = {0};
    test_record record = STATEPOINT(4, NO_DEOPT);
    put_blob(&out, &(test_blob){2, LIST(test_function, {1, 8, 0, NULL}, {2, 8, 1, &record}), 0, 0});
    sm_blob blob;
    sm_record found;
    ASSERT_OK(parse_first(&out, &blob));
    ck_assert(sm_blob_first_record(&blob, &found) && found.function == 1);
    writer_fini(&out);
}
END_TEST

/* In the version 3 sample, records start at 80 and their locations at 96. */
static const struct {
    size_t at, width;
    uint64_t value, blamed;
    sm_status status;
    const char *cause;
} damage[] = {
    {0, 1, 4, 0, SM_ERR_UNSUPPORTED, "unknown stack map version 4"},
    {0, 1, 0, 0, SM_ERR_MALFORMED, "unknown stack map version 0"},
    {2, 1, 1, 1, SM_ERR_MALFORMED, "reserved"},
    {4, 4, UINT32_MAX, 4, SM_ERR_MALFORMED, "4294967295 functions"},
    {12, 4, UINT32_MAX, 4, SM_ERR_MALFORMED, "4294967295 records"},
    {32, 8, 4, 32, SM_ERR_MALFORMED, "claims 4 records"},
    {32, 8, 1, 12, SM_ERR_MALFORMED, "no function claims 1"},
    {56, 8, UINT64_MAX, 56, SM_ERR_MALFORMED, "do not add up"},
    {92, 2, 1, 92, SM_ERR_MALFORMED, "reserved"},
    {96, 1, 0, 96, SM_ERR_MALFORMED, "unknown location kind 0"},
    {108, 1, 6, 108, SM_ERR_MALFORMED, "unknown location kind 6"},
    {97, 1, 1, 96, SM_ERR_MALFORMED, "reserved"},
    {152, 4, 2, 152, SM_ERR_MALFORMED, "constant index 2 is out of range"},
    {152, 4, UINT32_MAX, 152, SM_ERR_MALFORMED, "constant index 4294967295"},
    {162, 2, 9999, 80, SM_ERR_MALFORMED, "truncated in record 1 of 3"},
};

START_TEST(names_the_cause_and_offset_of_bad_bytes)
{
    writer out = {0};
    put_sample(&out, 3);
    sm_store(out.bytes.items + damage[_i].at, damage[_i].width, false, damage[_i].value);
    sm_blob blob;
    ASSERT_FAILS(parse_first(&out, &blob), damage[_i].status, damage[_i].cause);
    ck_assert_uint_eq(last_error.address, damage[_i].blamed);
    writer_fini(&out);
}
END_TEST

/* Reads all that a blob offers, from a copy of exact size, so that a sanitizer sees any overrun. */
static sm_status read_all(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = memcpy(malloc(size), bytes, size);
    sm_parser parser;
    sm_parser_init(&parser, copy, size, SM_ORDER_DETECT);
    sm_blob blob;
    sm_record record;
    sm_status status = sm_parser_next(&parser, &blob, &last_error);
    for (bool more = status == SM_OK && sm_blob_first_record(&blob, &record); more;
         more = sm_blob_next_record(&blob, &record)) {
        EXPECT(record.function < blob.function_count || blob.version == 1);
        for (uint32_t i = 0; i < record.location_count; i++) {
            sm_location location = sm_record_location(&record, i);
            if (location.kind == SM_LOCATION_CONSTANT_INDEX)
                sm_blob_constant(&blob, (uint32_t)location.value);
        }
        for (uint32_t i = 0; i < record.live_out_count; i++)
            sm_record_live_out(&record, i);
    }
    EXPECT(status == SM_OK ? blob.size <= size : last_error.address <= size);
    free(copy);
    return status;
}

START_TEST(refuses_every_truncation_and_survives_mutation)
{
    writer out = {0};
    put_sample(&out, _i);
    for (size_t size = 1; size < out.bytes.count; size++) {
        EXPECT(read_all(out.bytes.items, size) == SM_ERR_MALFORMED);
        EXPECT(strstr(last_error.message, "truncated"));
    }

    uint64_t seed = _i;
    size_t accepted = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t *byte = &out.bytes.items[random_below(&seed, out.bytes.count)];
        uint8_t original = *byte;
        *byte = (uint8_t)random_below(&seed, round % 2 ? 256 : 8);
        accepted += read_all(out.bytes.items, out.bytes.count) == SM_OK;
        *byte = original;
    }
    ck_assert(accepted > 1000 && accepted < 19000);
    writer_fini(&out);
}
END_TEST

static bool divide(sm_statepoint *parts, size_t count, const sm_location *locations)
{
    writer out = {0};
    test_record written = {1, 4, count, locations, 0, NULL};
    put_blob(&out, &(test_blob){3, LIST(test_function, {1, 8, 1, &written}), 0, NULL});
    sm_blob blob;
    sm_record record;
    ASSERT_OK(parse_first(&out, &blob));
    bool divided = sm_blob_first_record(&blob, &record) && sm_record_as_statepoint(&record, parts);
    writer_fini(&out);
    return divided;
}

START_TEST(divides_a_statepoint)
{
    sm_statepoint parts;
    ck_assert(divide(&parts, LOCATIONS(CONSTANT(18), CONSTANT(2), CONSTANT(1), OBJECT(0), SLOT(8),
                                       SLOT(16), OBJECT(24), OBJECT(32))));
    sm_statepoint expected = {18, 2, 3, 1, 4, 1, 6, 2};
    ck_assert_mem_eq(&parts, &expected, sizeof parts);

    ck_assert(divide(&parts, LOCATIONS(NO_DEOPT, CONSTANT(0), OBJECT(0), OBJECT(0))));
    ck_assert(parts.pair_count == 1 && parts.object_count == 1);

    ck_assert(!divide(&parts, LOCATIONS(CONSTANT(0), CONSTANT(0))));
    ck_assert(!divide(&parts, LOCATIONS(NO_DEOPT, SLOT(0))));
    ck_assert(!divide(&parts, LOCATIONS(CONSTANT(0), CONSTANT(4), CONSTANT(0))));
    ck_assert(!divide(&parts, LOCATIONS(CONSTANT(0), CONSTANT(0), CONSTANT(1))));
    ck_assert(!divide(&parts, LOCATIONS(CONSTANT(0), CONSTANT(0), CONSTANT(-1))));
    ck_assert(!divide(&parts, LOCATIONS(SLOT(0), CONSTANT(0), CONSTANT(0))));
}
END_TEST

TEST_FILE("parser")
{
    tcase_add_loop_test(tests, reads_every_field_in_each_version_and_order, 0, 6);
    tcase_add_test(tests, finds_each_blob_among_zero_padding);
    tcase_add_test(tests, passes_over_a_function_without_records);
    tcase_add_loop_test(tests, names_the_cause_and_offset_of_bad_bytes, 0, SM_COUNT(damage));
    tcase_add_loop_test(tests, refuses_every_truncation_and_survives_mutation, 1, 4);
    tcase_add_test(tests, divides_a_statepoint);
}
