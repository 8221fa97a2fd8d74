/* Scans and cursors over this process's own C frames, and over damaged stacks. */
#include "arch/native.h"
#include "support/allocations.h"
#include "support/testing.h"

#define CODE 0x7300000000

static sm_index *the_index;
static sm_status status;
static fake_code code;

static void tear_down(void)
{
    sm_index_destroy(the_index);
    fake_code_fini(&code);
}

static void scan_here(void *data)
{
    (void)data;
    status = sm_scan(the_index, NULL, NULL, &last_error);
}

START_TEST(code_is_unknown_until_a_sync)
{
    the_index = new_index((sm_index_options){0});
    scan_here(NULL);
    ASSERT_FAILS(status, SM_ERR_UNKNOWN_CODE, "sm_index_sync");
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    scan_here(NULL);
    ASSERT_OK(status);

    sm_scan_options options = {.size = sizeof options};
    ASSERT_OK(sm_scan_with(the_index, NULL, &options, NULL, NULL, &last_error));
    options.deferred = &(sm_derived_buffer){0};
    ASSERT_FAILS(sm_scan_with(the_index, NULL, &options, NULL, NULL, &last_error), SM_ERR_ARGUMENT,
                 "sm_park");
}
END_TEST

START_TEST(an_index_that_never_had_a_map_refuses_to_scan)
{
    ASSERT_OK(sm_index_create(
        &(sm_index_options){.size = sizeof(sm_index_options), .flags = SM_INDEX_NO_FILES},
        &the_index, &last_error));
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    scan_here(NULL);
    ASSERT_FAILS(status, SM_ERR_NO_MAP, "SM_INDEX_MAP_COMES_LATER");

    sm_module *module;
    fake_function(&code, CODE, 32, RECORDS(STATEPOINT(4, NO_DEOPT)));
    ASSERT_OK(add_fake_code(the_index, &code, &module));
    sm_index_remove(the_index, module);
    scan_here(NULL);
    ASSERT_OK(status);
}
END_TEST

static bool allow_some_frames(uintptr_t return_address, void *allowance)
{
    (void)return_address;
    return (*(int *)allowance)-- > 0;
}

START_TEST(a_runtime_vets_foreign_frames_down_to_sm_enter)
{
    int allowance = 1;
    the_index = new_index((sm_index_options){.vet_foreign = allow_some_frames, .data = &allowance});
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    sm_enter(scan_here, NULL);
    ASSERT_OK(status);
    ck_assert_int_eq(allowance, 0);

    allowance = 1;
    scan_here(NULL);
    ASSERT_FAILS(status, SM_ERR_VETOED, "vet_foreign");
}
END_TEST

static struct {
    sm_context context;
    uint64_t frame[4];
} stack;

START_TEST(a_return_address_in_data_is_not_blamed_on_dlopen)
{
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    stack.context = (sm_context){(uintptr_t)&stack.context, .return_address = (uintptr_t)&status};
    ASSERT_FAILS(sm_scan_context(the_index, &stack.context, NULL, NULL, &last_error),
                 SM_ERR_UNKNOWN_CODE, "points into the data of");
    ck_assert_ptr_null(strstr(last_error.message, "dlopen"));
}
END_TEST

START_TEST(reentering_needs_a_context)
{
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(sm_index_sync(the_index, &last_error));
    sm_reenter(NULL, scan_here, NULL);
    ASSERT_FAILS(status, SM_ERR_ARGUMENT, "sm_reenter");
}
END_TEST

START_TEST(a_stack_that_loops_is_refused)
{
    put_cie(&code.eh_frame);
    put_simple_fde(&code.eh_frame, CODE, 64, &(test_row){SM_FP_COLUMN, 16, {2}});
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &code, NULL));
    stack.context.made_at = (uintptr_t)&stack.context;
    stack.context.saved[SM_FP_COLUMN] = stack.frame[2] = (uintptr_t)&stack.frame[0];
    stack.frame[0] = (uintptr_t)&stack.frame[2];
    stack.context.return_address = stack.frame[1] = stack.frame[3] = CODE + 4;
    ASSERT_FAILS(sm_scan_context(the_index, &stack.context, NULL, NULL, &last_error),
                 SM_ERR_BAD_STACK, "loops");
    stack.frame[0] = 0;
    ASSERT_FAILS(sm_scan_context(the_index, &stack.context, NULL, NULL, &last_error),
                 SM_ERR_BAD_STACK, "damaged");
}
END_TEST

static void count_slots(void **const *slots, size_t count, void *total)
{
    (void)slots;
    *(size_t *)total += count;
}

START_TEST(a_stack_switch_crosses_no_watermark)
{
    fake_function(&code, CODE + 64, 16, RECORDS(STATEPOINT(4, NO_DEOPT, SLOT(0), SLOT(0))));
    put_simple_fde(&code.eh_frame, CODE, 64, &(test_row){SM_FP_COLUMN, 16, {2}});
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &code, NULL));
    uint64_t higher_stack[] = {0, 0, 0, CODE + 68, 0, (uintptr_t)sm_enter_return};
    stack.context =
        (sm_context){(uintptr_t)&stack.context, .saved = {(uintptr_t)&higher_stack[2]}, CODE + 4};
    ck_assert_uint_lt((uintptr_t)&stack, (uintptr_t)higher_stack);

    size_t roots = 0;
    sm_scan_options options = {.size = sizeof options, .stop_at = higher_stack};
    ASSERT_OK(sm_scan_with(the_index, &stack.context, &options, count_slots, &roots, &last_error));
    ck_assert_uint_eq(roots, 1);
}
END_TEST

START_TEST(bounds_catch_a_damaged_base_pointer)
{
    sm_location root = {SM_LOCATION_INDIRECT, 8, COLUMN_REGISTER(1), 0};
    fake_function(&code, CODE, 32, RECORDS(STATEPOINT(4, NO_DEOPT, root, root)));
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &code, NULL));
    stack.context =
        (sm_context){(uintptr_t)&stack.context, .saved = {0, (uintptr_t)stack.frame}, CODE + 4};
    stack.frame[3] = (uintptr_t)sm_enter_return;

    size_t roots = 0;
    sm_scan_options bounds = {.size = sizeof bounds, .stack_low = &stack, .stack_high = &stack + 1};
    ASSERT_OK(sm_scan_with(the_index, &stack.context, &bounds, count_slots, &roots, &last_error));
    stack.context.saved[1] = 64;
    ASSERT_FAILS(sm_scan_with(the_index, &stack.context, &bounds, count_slots, &roots, &last_error),
                 SM_ERR_BAD_STACK, "a root is at 0x40");
    ck_assert_uint_eq(roots, 1);
}
END_TEST

static void move_up(void **const *slots, size_t count, void *data)
{
    (void)data;
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)slots[i] += 0x1000;
}

START_TEST(a_register_that_two_frames_share_moves_once)
{
    fake_function(&code, CODE, 16, RECORDS(STATEPOINT(4, NO_DEOPT, IN_COLUMN(1), SLOT(0))));
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &code, NULL));
    stack.context = (sm_context){(uintptr_t)&stack.context, .saved = {0, 0x100}, CODE + 4};
    memcpy(stack.frame, (uint64_t[]){0x108, CODE + 4, 0x110, (uintptr_t)sm_enter_return}, 32);
    ASSERT_OK(sm_scan_context(the_index, &stack.context, move_up, NULL, &last_error));
    ck_assert_uint_eq(stack.context.saved[1], 0x1100);
    ck_assert(stack.frame[0] == 0x1108 && stack.frame[2] == 0x1110);
}
END_TEST

START_TEST(a_root_in_a_register_that_a_younger_frame_lost_is_refused)
{
    fake_function(&code, CODE + 64, 16,
                  RECORDS(STATEPOINT(4, NO_DEOPT, IN_COLUMN(1), IN_COLUMN(1))));
    const uint8_t ra = COLUMN_REGISTER(SM_NATIVE_ARCH->ra_column), lost = COLUMN_REGISTER(1);
    const uint8_t program[] = {0x0c, SP_REGISTER, 16, 0x05, ra, 1, /* Undefined: */ 0x07, lost};
    put_fde(&code.eh_frame, CODE, 64, program, sizeof program);
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &code, NULL));
    stack.context = (sm_context){(uintptr_t)&stack.context, .saved = {0, 0x100}, CODE + 4};
    memcpy(stack.frame, (uint64_t[]){0, CODE + 68, 0, (uintptr_t)sm_enter_return}, 32);
    ASSERT_FAILS(sm_scan_context(the_index, &stack.context, move_up, NULL, &last_error),
                 SM_ERR_LOST_REGISTER, "does not say where it keeps it");
    ck_assert_uint_eq(stack.context.saved[1], 0x100);
}
END_TEST

START_TEST(only_a_frame_with_roots_has_positions)
{
    fake_function(&code, CODE, 16, RECORDS(STATEPOINT(4, NO_DEOPT)));
    fake_function(&code, CODE + 64, 16, 0, NULL);
    the_index = new_index((sm_index_options){.flags = SM_INDEX_ROOT_POSITIONS});
    ASSERT_OK(add_fake_code(the_index, &code, NULL));
    stack.context = (sm_context){(uintptr_t)&stack.context, .return_address = CODE + 4};
    memcpy(stack.frame, (uint64_t[]){0, CODE + 68, 0, (uintptr_t)sm_enter_return}, 32);

    sm_cursor cursor;
    sm_cursor_init(&cursor, the_index, &stack.context);
    const sm_frame_kind kinds[] = {SM_FRAME_MANAGED, SM_FRAME_FOREIGN};
    for (size_t i = 0; i < SM_COUNT(kinds); i++) {
        sm_frame frame;
        uint32_t position;
        ASSERT_OK(sm_cursor_next(&cursor, &frame, &last_error));
        ck_assert_int_eq(frame.kind, kinds[i]);
        ASSERT_FAILS(sm_cursor_position(&cursor, &SLOT(0), &position, &last_error), SM_ERR_ARGUMENT,
                     "has no roots");
    }
}
END_TEST

static uint64_t read_word(const sm_cursor *cursor, const sm_location *location)
{
    uint64_t value = UINT64_MAX;
    ASSERT_OK(sm_cursor_read(cursor, location, &value, sizeof value, &last_error));
    return value;
}

START_TEST(a_cursor_reads_each_kind_of_location)
{
    sm_location low_byte = {SM_LOCATION_REGISTER, 1, COLUMN_REGISTER(2), 0};
    sm_location scratch = {SM_LOCATION_REGISTER, 8, 0, 0};
    fake_function(
        &code, CODE, 32,
        RECORDS(STATEPOINT(4, CONSTANT(0), CONSTANT(2), CONSTANT(6), CONSTANT(-2), SLOT_OF(4, 4),
                           OBJECT(16), low_byte, scratch, SLOT_OF(16, 0), IN_COLUMN(1), SLOT(8))));
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &code, NULL));
    stack.context = (sm_context){(uintptr_t)&stack.context, .saved = {0, 0x100, 0x1234}, CODE + 4};
    stack.frame[0] = 0xaaaaaaaabbbbbbbb;
    stack.frame[3] = (uintptr_t)sm_enter_return;

    sm_cursor cursor;
    sm_frame frame;
    sm_cursor_init(&cursor, the_index, &stack.context);
    ASSERT_OK(sm_cursor_next(&cursor, &frame, &last_error));
    ck_assert(frame.kind == SM_FRAME_MANAGED && frame.return_address == CODE + 4);
    ck_assert(frame.sp == (uintptr_t)stack.frame && frame.cfa == frame.sp + 32);
    ck_assert(frame.safepoint.flags == 2 && frame.safepoint.deopt_count == 6);
    const sm_location *deopt = frame.safepoint.deopt;
    ck_assert_int_eq(read_word(&cursor, &deopt[0]), -2);
    ck_assert_uint_eq(read_word(&cursor, &deopt[1]), 0xaaaaaaaa);
    ck_assert_uint_eq(read_word(&cursor, &deopt[2]), frame.sp + 16);
    ck_assert_uint_eq(read_word(&cursor, &deopt[3]), 0x34);

    void *address;
    ASSERT_FAILS(sm_cursor_read(&cursor, &deopt[4], &address, 8, &last_error), SM_ERR_LOST_REGISTER,
                 "destroyed");
    ASSERT_FAILS(sm_cursor_read(&cursor, &deopt[5], &address, 8, &last_error), SM_ERR_LIMIT, "16");
    ASSERT_FAILS(sm_cursor_address(&cursor, &deopt[0], &address, &last_error), SM_ERR_ARGUMENT,
                 "no address");
    ASSERT_OK(sm_cursor_address(&cursor, frame.safepoint.bases, &address, &last_error));
    ck_assert_ptr_eq(address, &stack.context.saved[1]);
    ASSERT_OK(sm_cursor_address(&cursor, frame.safepoint.derived, &address, &last_error));
    ck_assert_ptr_eq(address, &stack.frame[1]);

    for (int i = 0; i < 2; i++) {
        ASSERT_OK(sm_cursor_next(&cursor, &frame, &last_error));
        ck_assert_int_eq(frame.kind, SM_FRAME_END);
    }
}
END_TEST

static void name_the_caller_despite_failures(sm_context *context, void *caller)
{
    size_t turn = 0;
    for (const char *name = NULL; !name;) {
        sm_index_destroy(the_index);
        the_index = new_index((sm_index_options){0});
        ASSERT_OK(sm_index_sync(the_index, &last_error));
        sm_cursor cursor;
        sm_cursor_init(&cursor, the_index, context);
        ASSERT_OK(sm_cursor_next(&cursor, &(sm_frame){0}, &last_error));

        allocated = (allocations){.fail_at = ++turn};
        name = sm_cursor_name(&cursor);
        EXPECT(!name == (allocated.attempts >= turn));
        allocated.fail_at = 0;
        ck_assert_pstr_eq(sm_cursor_name(&cursor), caller);
    }
    ck_assert_uint_gt(turn, 3);
}

START_TEST(a_name_that_lacked_memory_comes_at_the_next_call)
{
    sm_park(name_the_caller_despite_failures, (void *)__func__);
    ck_assert_ptr_nonnull(the_index); /* Without this, the call above is a tail call. */
}
END_TEST

TEST_FILE("scan")
{
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_test(tests, code_is_unknown_until_a_sync);
    tcase_add_test(tests, an_index_that_never_had_a_map_refuses_to_scan);
    tcase_add_test(tests, a_runtime_vets_foreign_frames_down_to_sm_enter);
    tcase_add_test(tests, a_return_address_in_data_is_not_blamed_on_dlopen);
    tcase_add_test(tests, reentering_needs_a_context);
    tcase_add_test(tests, a_stack_that_loops_is_refused);
    tcase_add_test(tests, a_stack_switch_crosses_no_watermark);
    tcase_add_test(tests, bounds_catch_a_damaged_base_pointer);
    tcase_add_test(tests, a_register_that_two_frames_share_moves_once);
    tcase_add_test(tests, a_root_in_a_register_that_a_younger_frame_lost_is_refused);
    tcase_add_test(tests, only_a_frame_with_roots_has_positions);
    tcase_add_test(tests, a_cursor_reads_each_kind_of_location);
    tcase_add_test(tests, a_name_that_lacked_memory_comes_at_the_next_call);
}
