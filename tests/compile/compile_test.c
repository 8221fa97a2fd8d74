/* What registration makes of hand-built records, seen through the public lookup. */
#include "format/pass_output.h"
#include "support/testing.h"

#define CODE 0x7100000000

static sm_index *the_index;
static fake_code code;

static void ignore_narrow(uint32_t *slot, void *data)
{
    (void)slot, (void)data;
}

static void ignore_object(void *object, void *data)
{
    (void)object, (void)data;
}

static const sm_index_options with_handlers = {.visit_narrow = ignore_narrow,
                                               .visit_object = ignore_object};

static void tear_down(void)
{
    sm_index_destroy(the_index);
    the_index = NULL;
    fake_code_fini(&code);
}

static sm_status add(sm_index_options options, size_t count, const test_record *records)
{
    tear_down();
    the_index = new_index(options);
    fake_function(&code, CODE, 128, count, records);
    sm_module *module;
    sm_status status = add_fake_code(the_index, &code, &module);
    ck_assert((status == SM_OK) == (module != NULL));
    ck_assert(status == SM_OK || stats_of(the_index).layouts + stats_of(the_index).modules == 0);
    return status;
}

static sm_safepoint compiled(test_record record)
{
    ASSERT_OK(add(with_handlers, 1, &record));
    sm_safepoint safepoint;
    ck_assert(sm_index_lookup(the_index, CODE + record.offset, &safepoint));
    return safepoint;
}

static void assert_list(const sm_location *found, size_t found_count, size_t count,
                        const sm_location *expected)
{
    ck_assert_uint_eq(found_count, count);
    ck_assert_mem_eq(found, expected, count * sizeof *expected);
}

START_TEST(the_lookup_is_exact)
{
    sm_safepoint found = compiled(STATEPOINT(64, CONSTANT(9), CONSTANT(1), CONSTANT(0)));
    ck_assert(found.id == SM_DEFAULT_STATEPOINT_ID && found.calling_convention == 9);
    ck_assert(found.flags == 1 && found.base_count == 0 && found.deopt_count == 0);
    ck_assert(found.cfa_register == SP_REGISTER && found.cfa_offset == 128);
    ck_assert_int_eq(found.return_address_offset, -8);
    int32_t offset;
    ck_assert_int_eq(sm_safepoint_register(&found, COLUMN_REGISTER(1), &offset),
                     SM_REGISTER_UNTOUCHED);
    ck_assert_int_eq(sm_safepoint_register(&found, 0, &offset), SM_REGISTER_LOST);

    static const uintptr_t misses[] = {
        0,          CODE, CODE + 63, CODE + 65, 64, CODE + 64 + SM_BIT(32), CODE + 64 + SM_BIT(48),
        UINTPTR_MAX};
    for (size_t i = 0; i < SM_COUNT(misses); i++)
        ck_assert(!sm_index_lookup(the_index, misses[i], &found));
}
END_TEST

START_TEST(each_slot_gets_one_role)
{
    /* 0 repeats; 8 has two bases; 16 is derived in one pair and a base in another. */
    sm_safepoint found = compiled(STATEPOINT(
        4, NO_DEOPT, SLOT(0), SLOT(8), SLOT(0), SLOT(0), SLOT(32), SLOT(8), SLOT(0), SLOT(16),
        SLOT(16), SLOT(24), CONSTANT(0), SLOT(40), CONSTANT(0), SLOT(0), SLOT(48), CONSTANT(8)));
    assert_list(found.bases, found.base_count, LOCATIONS(SLOT(0), SLOT(16), SLOT(32), SLOT(48)));
    assert_list(found.derived, found.derived_count, LOCATIONS(SLOT(8), SLOT(24)));
    ck_assert(found.base_of_derived[0] == 0 && found.base_of_derived[1] == 1);
}
END_TEST

START_TEST(vector_lanes_are_slots)
{
    sm_safepoint found = compiled(
        STATEPOINT(4, NO_DEOPT, SLOT_OF(16, 0), SLOT_OF(16, 16), SLOT(32), SLOT_OF(16, 48)));
    assert_list(found.bases, found.base_count, LOCATIONS(SLOT(0), SLOT(8), SLOT(32)));
    assert_list(found.derived, found.derived_count,
                LOCATIONS(SLOT(16), SLOT(24), SLOT(48), SLOT(56)));
    ck_assert_mem_eq(found.base_of_derived, ((uint32_t[]){0, 1, 2, 2}), 16);
}
END_TEST

START_TEST(a_stack_object_is_listed_once_and_never_moves)
{
    sm_safepoint found =
        compiled(STATEPOINT(4, NO_DEOPT, OBJECT(8), SLOT(0), OBJECT(8), OBJECT(8), OBJECT(64)));
    ck_assert(found.base_count == 0 && found.derived_count == 0);
    assert_list(found.objects, found.object_count, LOCATIONS(OBJECT(8), OBJECT(64)));
}
END_TEST

#define REFUSED(status, words, ...) \
    ASSERT_FAILS(add(with_handlers, RECORDS(STATEPOINT(4, __VA_ARGS__))), status, words)

START_TEST(doubtful_records_are_refused)
{
    sm_location scratch = {SM_LOCATION_REGISTER, 8, 0, 0};
    sm_location off_scratch = {SM_LOCATION_INDIRECT, 8, 999, 0};
    REFUSED(SM_ERR_LOST_REGISTER, "callee may destroy", NO_DEOPT, scratch, scratch);
    REFUSED(SM_ERR_LOST_REGISTER, "addressed through", NO_DEOPT, SLOT(0), off_scratch);
    REFUSED(SM_ERR_UNSUPPORTED, "2 bytes", NO_DEOPT, SLOT_OF(2, 0), SLOT_OF(2, 0));
    REFUSED(SM_ERR_UNSUPPORTED, "264 bytes", NO_DEOPT, SLOT_OF(264, 0), SLOT_OF(264, 0));
    REFUSED(SM_ERR_UNSUPPORTED, "paired", NO_DEOPT, SLOT_OF(4, 0), SLOT(8));
    REFUSED(SM_ERR_UNSUPPORTED, "paired", NO_DEOPT, SLOT_OF(16, 0), SLOT(16));
    REFUSED(SM_ERR_CONFLICT, "overlap", NO_DEOPT, SLOT(0), SLOT(4));
    REFUSED(SM_ERR_CONFLICT, "return address", NO_DEOPT, SLOT(120), SLOT(120));
    REFUSED(SM_ERR_MALFORMED, "should be a statepoint", NO_DEOPT, SLOT(0));
    ck_assert_uint_eq(last_error.address, CODE + 4);

    ASSERT_FAILS(add(with_handlers, RECORDS(STATEPOINT(65, NO_DEOPT))), SM_ERR_CONFLICT, "outside");
    ASSERT_FAILS(add(with_handlers, RECORDS(STATEPOINT(4, NO_DEOPT), STATEPOINT(4, NO_DEOPT))),
                 SM_ERR_CONFLICT, "two statepoints");
    ASSERT_FAILS(add(with_handlers, RECORDS({.id = UINT64_MAX, .offset = 4})), SM_ERR_AMBIGUOUS,
                 "65535");
}
END_TEST

START_TEST(roots_that_need_a_handler_are_refused_without_one)
{
    sm_index_options none = {0};
    ASSERT_FAILS(add(none, RECORDS(STATEPOINT(4, NO_DEOPT, SLOT_OF(4, 0), SLOT_OF(4, 0)))),
                 SM_ERR_NO_HANDLER, "visit_narrow");
    ASSERT_FAILS(add(none, RECORDS(STATEPOINT(4, NO_DEOPT, OBJECT(0)))), SM_ERR_NO_HANDLER,
                 "visit_object");
}
END_TEST

static sm_record_class odd_ids_are_statepoints(const sm_record *record, void *calls)
{
    ++*(int *)calls;
    return record->id % 2 ? SM_RECORD_STATEPOINT : SM_RECORD_OTHER;
}

START_TEST(a_record_of_statepoint_shape_must_be_classified)
{
    test_record records[] = {{1, 4, LOCATIONS(NO_DEOPT), 0, NULL},
                             {2, 8, LOCATIONS(NO_DEOPT), 0, NULL},
                             {4, 12, LOCATIONS(SLOT(0)), 0, NULL}};
    sm_safepoint found;
    ASSERT_FAILS(add((sm_index_options){0}, 3, records), SM_ERR_AMBIGUOUS, "BY_SHAPE");

    ASSERT_OK(add((sm_index_options){.flags = SM_INDEX_STATEPOINTS_BY_SHAPE}, 3, records));
    ck_assert_uint_eq(stats_of(the_index).safepoints, 2);
    ck_assert(sm_index_lookup(the_index, CODE + 8, &found) && found.id == 2);

    int calls = 0;
    ASSERT_OK(
        add((sm_index_options){.classify = odd_ids_are_statepoints, .data = &calls}, 3, records));
    ck_assert(calls >= 3 && stats_of(the_index).safepoints == 1);
    ck_assert(sm_index_lookup(the_index, CODE + 4, &found) && found.id == 1);

    records[0].id = SM_UNPROFILED_STATEPOINT_ID;
    ck_assert_uint_eq(compiled(records[0]).id, SM_UNPROFILED_STATEPOINT_ID);
}
END_TEST

static sm_status add_version_1(size_t count, const test_function *functions)
{
    tear_down();
    the_index = new_index((sm_index_options){0});
    for (size_t i = 0; i < count; i++)
        fake_function(&code, functions[i].address, 128, 0, NULL);
    put_blob(&code.map, &(test_blob){1, count, functions, 0, NULL});
    return add_fake_code(the_index, &code, NULL);
}

START_TEST(version_1_is_indexed_only_where_ownership_is_certain)
{
    test_record two[] = {STATEPOINT(4, NO_DEOPT), STATEPOINT(8, NO_DEOPT)};
    sm_safepoint found;
    uint64_t size = 128 - SM_NATIVE_ARCH->call_pushes;
    ASSERT_OK(add_version_1(LIST(test_function, {CODE, size, 2, two})));
    ck_assert(sm_index_lookup(the_index, CODE + 8, &found));
    ASSERT_OK(
        add_version_1(LIST(test_function, {CODE, size, 1, two}, {CODE + 64, size, 1, two + 1})));
    ck_assert(sm_index_lookup(the_index, CODE + 72, &found));
    ASSERT_FAILS(add_version_1(LIST(test_function, {CODE, 8, 2, two}, {CODE + 64, 8, 1, two})),
                 SM_ERR_AMBIGUOUS, "version 1");
    ASSERT_FAILS(add_version_1(LIST(test_function, {CODE, 136, 1, two})), SM_ERR_CONFLICT,
                 "stack size of 136");
    ASSERT_FAILS(add_version_1(LIST(test_function, {0, 8, 1, two})), SM_ERR_MALFORMED,
                 "relocations");
    ASSERT_FAILS(add_version_1(LIST(test_function, {SM_BIT(48), 8, 1, two})), SM_ERR_LIMIT, "2^48");
    ASSERT_FAILS(add_version_1(LIST(test_function, {SM_BIT(48) - 4, 8, 1, two})), SM_ERR_LIMIT,
                 "2^48");
}
END_TEST

START_TEST(a_frame_exceeds_its_stack_size_only_by_pushed_arguments)
{
    test_record record = STATEPOINT(4, NO_DEOPT);
    sm_status status = add_version_1(LIST(test_function, {CODE, 16, 1, &record}));
    ck_assert_int_eq(status, SM_NATIVE_ARCH == &sm_arch_x86_64 ? SM_OK : SM_ERR_CONFLICT);
}
END_TEST

#define DEOPT(count) CONSTANT(0), CONSTANT(0), CONSTANT(count)
#define RUN(alloca, offset, count, stride) \
    alloca, CONSTANT(offset), CONSTANT(count), CONSTANT(stride)
#define TRAILER(runs, flags) \
    CONSTANT(runs), CONSTANT(flags), CONSTANT(SM_TRAILER_MAGIC_1), CONSTANT(SM_TRAILER_MAGIC_2)

START_TEST(runs_are_bases_and_not_deopt_values)
{
    sm_safepoint found = compiled(STATEPOINT(4, DEOPT(9), CONSTANT(77), RUN(OBJECT(16), 8, 2, 24),
                                             TRAILER(1, SM_RUNS_ARE_EXPOSED), SLOT(0), SLOT(0)));
    assert_list(found.bases, found.base_count, LIST(sm_location, SLOT(0), SLOT(24), SLOT(48)));
    assert_list(found.deopt, found.deopt_count, LIST(sm_location, CONSTANT(77)));
    ck_assert_uint_eq(found.flags, 0);
}
END_TEST

/* The frame of 128 bytes is too small for a long run, so these count from another register. */
#define FAR(offset) ((sm_location){SM_LOCATION_DIRECT, 8, COLUMN_REGISTER(1), offset})
#define FAR_SLOT(offset) ((sm_location){SM_LOCATION_INDIRECT, 8, COLUMN_REGISTER(1), offset})

START_TEST(a_long_run_stays_whole_and_is_shown_as_bases)
{
    compiled(STATEPOINT(4, NO_DEOPT));
    size_t with_no_roots = stats_of(the_index).bytes;
    sm_safepoint found =
        compiled(STATEPOINT(4, DEOPT(12), RUN(FAR(0), 0, 4000, 24), RUN(FAR(0), 8, 4000, 24),
                            TRAILER(2, 0), SLOT(0), SLOT(8), FAR_SLOT(16), FAR_SLOT(16)));
    ck_assert_uint_lt(stats_of(the_index).bytes, with_no_roots + 1000);
    ck_assert(found.base_count == 8002 && found.derived_count == 1);
    assert_list(found.bases + 4001, 2, LIST(sm_location, FAR_SLOT(3999 * 24), FAR_SLOT(8)));
    assert_list(found.derived, 1, LIST(sm_location, SLOT(8)));
    assert_list(found.bases + found.base_of_derived[0], 1, LIST(sm_location, SLOT(0)));
}
END_TEST

START_TEST(a_long_run_overlaps_nothing)
{
    const test_record damaged[] = {
        STATEPOINT(4, DEOPT(8), RUN(FAR(0), 0, 100, 16), TRAILER(1, 0), FAR_SLOT(804),
                   FAR_SLOT(804)),
        STATEPOINT(4, DEOPT(12), RUN(FAR(0), 0, 100, 16), RUN(FAR(0), 800, 100, 16), TRAILER(2, 0)),
        STATEPOINT(4, DEOPT(12), RUN(FAR(0), 0, 100, 16), RUN(FAR(0), 8, 100, 24), TRAILER(2, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(0), 0, 100, 8), TRAILER(1, 0)),
    };
    for (size_t i = 0; i < SM_COUNT(damaged); i++)
        ASSERT_FAILS(add(with_handlers, 1, &damaged[i]), SM_ERR_CONFLICT,
                     i < 3 ? "overlap" : "return address");
}
END_TEST

START_TEST(damaged_runs_are_refused)
{
    const test_record damaged[] = {
        STATEPOINT(4, DEOPT(8), RUN(SLOT(16), 0, 1, 8), TRAILER(1, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), -8, 1, 8), TRAILER(1, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), 0, 0, 8), TRAILER(1, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), 0, 2, 4), TRAILER(1, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), 0, 3, INT32_MAX), TRAILER(1, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), 0, SM_MOST_RUN_SLOTS + 1, 8), TRAILER(1, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), 0, 1, 8), TRAILER(2, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), 0, 1, 8), TRAILER(-1, 0)),
        STATEPOINT(4, DEOPT(8), RUN(OBJECT(16), 0, 1, 8), TRAILER(1, 2)),
    };
    for (size_t i = 0; i < SM_COUNT(damaged); i++)
        ASSERT_FAILS(add(with_handlers, 1, &damaged[i]), SM_ERR_MALFORMED,
                     "should be a statepoint");
}
END_TEST

START_TEST(options_carry_their_size)
{
    sm_index_options options = {0};
    for (size_t size = 0; size <= 2 * sizeof options; size += SM_WORD) {
        options.size = size;
        if (size != sizeof options)
            ASSERT_FAILS(sm_index_create(&options, &the_index, &last_error), SM_ERR_ARGUMENT,
                         "sizeof");
    }
    options = (sm_index_options){.size = sizeof options, .flags = 1U << 31};
    ck_assert_int_eq(sm_index_create(&options, &the_index, NULL), SM_ERR_UNSUPPORTED);
    ck_assert_ptr_null(the_index);
}
END_TEST

TEST_FILE("compile")
{
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_test(tests, the_lookup_is_exact);
    tcase_add_test(tests, each_slot_gets_one_role);
    tcase_add_test(tests, vector_lanes_are_slots);
    tcase_add_test(tests, a_stack_object_is_listed_once_and_never_moves);
    tcase_add_test(tests, doubtful_records_are_refused);
    tcase_add_test(tests, roots_that_need_a_handler_are_refused_without_one);
    tcase_add_test(tests, a_record_of_statepoint_shape_must_be_classified);
    tcase_add_test(tests, version_1_is_indexed_only_where_ownership_is_certain);
    tcase_add_test(tests, a_frame_exceeds_its_stack_size_only_by_pushed_arguments);
    tcase_add_test(tests, runs_are_bases_and_not_deopt_values);
    tcase_add_test(tests, a_long_run_stays_whole_and_is_shown_as_bases);
    tcase_add_test(tests, a_long_run_overlaps_nothing);
    tcase_add_test(tests, damaged_runs_are_refused);
    tcase_add_test(tests, options_carry_their_size);
}
