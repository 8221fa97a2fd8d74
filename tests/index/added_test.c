/* Code that comes and goes, as a JIT's does. */
#include "arch/native.h"
#include "base/reader.h"
#include "format/pass_output.h"
#include "support/allocations.h"
#include "support/fake_stack.h"

#include <sys/mman.h>

#define CODE 0x200000000000 /* Unmapped, and clear of AddressSanitizer's shadow memory. */

static sm_index *the_index;

static void set_up(void)
{
    the_index = new_index((sm_index_options){0});
}

static void tear_down(void)
{
    sm_index_destroy(the_index);
}

/* One frame of `words` words that is stopped at `pc`, with the stack's end above it. */
static sm_status scan_one_frame(uint64_t pc, size_t words, sm_visit_fn *visit, size_t *visited)
{
    struct {
        sm_context context;
        uint64_t frame[16];
    } stack = {.context = {(uintptr_t)&stack.context, .return_address = pc}};
    stack.frame[words - 1] = (uintptr_t)sm_enter_return;
    return sm_scan_context(the_index, &stack.context, visit, visited, &last_error);
}

static size_t roots_at(uint64_t pc, size_t words)
{
    size_t visited = 0;
    ASSERT_OK(scan_one_frame(pc, words, move_fake_roots, &visited));
    return visited;
}

START_TEST(new_code_at_an_old_address_meets_nothing_stale)
{
    for (uint32_t round = 0; round < 12; round++) {
        /* Managed and foreign by turns, and each time of another size. */
        size_t words = 4 + round;
        size_t managed = round % 3 == 0;
        fake_code code = {0};
        fake_function(&code, CODE, (uint32_t)words * 8, managed,
                      &STATEPOINT(4, NO_DEOPT, SLOT(8), SLOT(8)));
        sm_module *module;
        ASSERT_OK(add_fake_code(the_index, &code, &module));
        if (managed)
            memset(code.map.bytes.items, 0xff, code.map.bytes.count);
        ck_assert(roots_at(CODE + 4, words) == managed && roots_at(CODE + 4, words) == managed);
        if (managed)
            ASSERT_FAILS(scan_one_frame(CODE + 5, words, NULL, NULL), SM_ERR_NO_RECORD,
                         "no record");

        sm_index_remove(the_index, module);
        fake_code_fini(&code);
        ASSERT_FAILS(scan_one_frame(CODE + 4, words, NULL, NULL), SM_ERR_UNKNOWN_CODE,
                     "sm_index_add");
    }
}
END_TEST

START_TEST(a_failed_add_changes_nothing)
{
    fake_code first = {0}, second = {0};
    fake_function(&first, CODE + 64, 32, RECORDS(STATEPOINT(4, NO_DEOPT)));
    fake_function(&second, CODE, 48, RECORDS(STATEPOINT(4, NO_DEOPT)));
    fake_function(&second, CODE + 96, 64, RECORDS(STATEPOINT(4, NO_DEOPT)));
    ASSERT_OK(add_fake_code(the_index, &first, NULL));
    sm_index_stats before = stats_of(the_index);

    sm_module *module = (sm_module *)&module;
    ASSERT_FAILS(add_fake_code(the_index, &second, &module), SM_ERR_CONFLICT, "already");
    ck_assert_ptr_null(module);
    ASSERT_FAILS(sm_index_add_blob(the_index, NULL, &module, &last_error), SM_ERR_ARGUMENT, "null");
    ASSERT_FAILS(sm_index_add_section(the_index, second.map.bytes.items, 20, &module, &last_error),
                 SM_ERR_MALFORMED, "truncated");
    sm_index_stats after = stats_of(the_index);
    ck_assert_mem_eq(&before, &after, sizeof before);
    ck_assert(roots_at(CODE + 68, 4) == 0 &&
              !sm_index_lookup(the_index, CODE + 4, &(sm_safepoint){0}));
    fake_code_fini(&first);
    fake_code_fini(&second);
}
END_TEST

START_TEST(a_wrong_description_of_code_is_refused)
{
    const struct {
        sm_code code;
        sm_status status;
        const char *words;
    } cases[] = {
        {{.map_size = 16}, SM_ERR_ARGUMENT, "go together"},
        {{.stub_count = 1}, SM_ERR_ARGUMENT, "go together"},
        {{.name_count = 1}, SM_ERR_ARGUMENT, "go together"},
        {{.eh_frame = ""}, SM_ERR_ARGUMENT, "go together"},
        {{.eh_frame_size = 4}, SM_ERR_ARGUMENT, "go together"},
        {{.function_table = ""}, SM_ERR_ARGUMENT, "go together"},
        {{.function_count = 1}, SM_ERR_ARGUMENT, "go together"},
        {{.map = "", .map_size = SM_BIT(40)}, SM_ERR_LIMIT, "2^40"},
        {{.eh_frame = "\0\0\0", .eh_frame_size = 4}, SM_ERR_NO_MAP, "is_foreign"},
        {{.function_table = "", .function_count = 1, .is_foreign = true},
         SM_ERR_UNSUPPORTED,
         "as its .eh_frame"},
    };
    for (size_t i = 0; i < SM_COUNT(cases); i++) {
        sm_code code = cases[i].code;
        code.size = sizeof code;
        ASSERT_FAILS(sm_index_add(the_index, &code, NULL, &last_error), cases[i].status,
                     cases[i].words);
    }
}
END_TEST

void __register_frame(void *eh_frame);
void __deregister_frame(void *eh_frame);

START_TEST(finds_unwind_data_that_libgcc_was_given)
{
    fake_code code = {0};
    fake_function(&code, CODE, 32, RECORDS(STATEPOINT(4, NO_DEOPT, SLOT(0), SLOT(0))));
    size_t first_blob = code.map.bytes.count;
    fake_function(&code, CODE + 64, 48, RECORDS(STATEPOINT(4, NO_DEOPT, SLOT(0), SLOT(0))));
    fake_function(&code, CODE + 128, 64, 0, NULL);
    put(&code.eh_frame, 4, 0);
    const uint8_t *map = code.map.bytes.items;
    ASSERT_FAILS(sm_index_add_blob(the_index, map, NULL, &last_error), SM_ERR_NO_UNWIND,
                 "__register_frame");

    __register_frame(code.eh_frame.bytes.items);
    ASSERT_OK(sm_index_add_blob(the_index, map, NULL, &last_error));
    ck_assert_uint_eq(roots_at(CODE + 4, 4), 1);
    ASSERT_FAILS(scan_one_frame(CODE + 68, 6, NULL, NULL), SM_ERR_UNKNOWN_CODE, "no code");
    ASSERT_OK(sm_index_add_section(the_index, map + first_blob, code.map.bytes.count - first_blob,
                                   NULL, &last_error));
    ck_assert_uint_eq(roots_at(CODE + 68, 6), 1);

    sm_code stub = {.size = sizeof stub, .stubs = (uintptr_t[]){CODE + 130}, .stub_count = 1};
    ASSERT_OK(sm_index_add(the_index, &stub, NULL, &last_error));
    ck_assert_uint_eq(roots_at(CODE + 140, 8), 0);
    __deregister_frame(code.eh_frame.bytes.items);
    fake_code_fini(&code);
}
END_TEST

/* The second object's map also describes the first one's function, as its discarded copy. */
static void make_sharing_objects(fake_code objects[2], test_record first, test_record second)
{
    fake_function(&objects[0], CODE, 32, 1, &first);
    fake_function(&objects[1], CODE + 64, 48, RECORDS(STATEPOINT(4, NO_DEOPT)));
    test_function copy = {CODE, 32U - SM_NATIVE_ARCH->call_pushes, 1, &second};
    put_blob(&objects[1].map, &(test_blob){3, 1, &copy, 0, NULL});
}

START_TEST(a_shared_function_stays_while_either_module_does)
{
    fake_code objects[2] = {0};
    test_record record = STATEPOINT(4, NO_DEOPT, SLOT(8), SLOT(8));
    make_sharing_objects(objects, record, record);
    sm_module *modules[2];
    for (int i = 0; i < 2; i++)
        ASSERT_OK(add_fake_code(the_index, &objects[i], &modules[i]));
    ck_assert(roots_at(CODE + 4, 4) == 1 && stats_of(the_index).safepoints == 2);
    ASSERT_FAILS(add_fake_code(the_index, &objects[1], NULL), SM_ERR_CONFLICT, "already");

    sm_index_remove(the_index, modules[_i]);
    ck_assert(roots_at(CODE + 4, 4) == 1 && stats_of(the_index).safepoints == 2U - _i);
    sm_index_remove(the_index, modules[!_i]);
    ASSERT_FAILS(scan_one_frame(CODE + 4, 4, NULL, NULL), SM_ERR_UNKNOWN_CODE, "no code");
    fake_code_fini(&objects[0]);
    fake_code_fini(&objects[1]);
}
END_TEST

START_TEST(copies_that_disagree_are_not_shared)
{
    const test_record ours = STATEPOINT(4, CONSTANT(0), CONSTANT(0), CONSTANT(1), CONSTANT(5));
    const test_record others[] = {
        STATEPOINT(8, CONSTANT(0), CONSTANT(0), CONSTANT(1), CONSTANT(5)),
        STATEPOINT(4, CONSTANT(0), CONSTANT(0), CONSTANT(1), CONSTANT(6)),
        STATEPOINT(4, CONSTANT(0), CONSTANT(0), CONSTANT(1), CONSTANT(5), SLOT(0), SLOT(0)),
    };
    fake_code objects[2] = {0};
    make_sharing_objects(objects, ours, others[_i]);
    ASSERT_OK(add_fake_code(the_index, &objects[0], NULL));
    ASSERT_FAILS(add_fake_code(the_index, &objects[1], NULL), SM_ERR_CONFLICT, "copies alike");
    fake_code_fini(&objects[0]);
    fake_code_fini(&objects[1]);
}
END_TEST

/* The function is the only readable page near it, so a read on the FDE's word alone would crash. */
START_TEST(damaged_unwind_data_crashes_no_add)
{
    const size_t page = 65536;
    uint8_t *memory = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(mprotect(memory + page, page, PROT_READ) == 0);
    uint64_t function = (uintptr_t)memory + (_i ? 2 * page - 64 : page);
    const uint8_t program[] = {
        0x0c, SP_REGISTER, 16, 0x05, COLUMN_REGISTER(SM_NATIVE_ARCH->ra_column), 1, 0x04,
        8,    0,           0,  0, /* DW_CFA_advance_loc4 */
        0x0e, 32};
    fake_code code = {0};
    put_cie(&code.eh_frame);
    size_t fde = code.eh_frame.bytes.count;
    put_fde(&code.eh_frame, function, 64, program, sizeof program);
    test_function described = {function, 32U - SM_NATIVE_ARCH->call_pushes,
                               RECORDS(STATEPOINT(20, CONSTANT(18), CONSTANT(0), CONSTANT(0)))};
    put_blob(&code.map, &(test_blob){3, 1, &described, 0, NULL});

    uint8_t *bytes = code.eh_frame.bytes.items, whole[128];
    size_t size = code.eh_frame.bytes.count, accepted = 0;
    memcpy(whole, bytes, size);
    for (uint64_t seed = 0, round = 0; round < 20000; round++) {
        memcpy(bytes, whole, size);
        for (uint64_t changes = 1 + random_below(&seed, 3); changes--;)
            bytes[random_below(&seed, size)] = (uint8_t)random_below(&seed, 256);
        if (round % 4 == 0)
            sm_store(bytes + fde + 16, 8, false, SM_BIT(7 + random_below(&seed, 33)));
        sm_module *module;
        accepted += add_fake_code(the_index, &code, &module) == SM_OK;
        sm_index_remove(the_index, module);
    }
    ck_assert(accepted > 100 && accepted < 19000);

    memcpy(bytes, whole, size);
    sm_store(bytes + fde + 8, 8, false, 4096);
    sm_store(bytes + fde + 16, 8, false, function + 64 - 4096);
    ASSERT_FAILS(add_fake_code(the_index, &code, NULL), SM_ERR_MALFORMED, "not all mapped");
    fake_code_fini(&code);
}
END_TEST

START_TEST(reads_version_4_and_long_entries)
{
    fake_code code = {0};
    put(&code.eh_frame, 4, 12);
    put_bytes(&code.eh_frame, "\0\0\0\0\4\0\10\0\1\x78", 10);
    put(&code.eh_frame, 2, COLUMN_REGISTER(SM_NATIVE_ARCH->ra_column));
    put(&code.eh_frame, 4, UINT32_MAX);
    put(&code.eh_frame, 8, 28);
    put(&code.eh_frame, 4, 28);
    put(&code.eh_frame, 8, CODE + 64);
    put(&code.eh_frame, 8, 64);
    put_bytes(
        &code.eh_frame,
        (uint8_t[8]){0x0c, SP_REGISTER, 48, 0x05, COLUMN_REGISTER(SM_NATIVE_ARCH->ra_column), 1},
        8);
    fake_function(&code, CODE, 32, RECORDS(STATEPOINT(4, NO_DEOPT, SLOT(0), SLOT(0))));
    sm_module *module;
    ASSERT_OK(add_fake_code(the_index, &code, &module));
    ck_assert(roots_at(CODE + 4, 4) == 1 && roots_at(CODE + 68, 6) == 0);
    sm_index_remove(the_index, module);

    code.eh_frame.bytes.items[10] = 4;
    ASSERT_FAILS(add_fake_code(the_index, &code, NULL), SM_ERR_MALFORMED, "64-bit addresses");
    fake_code_fini(&code);
}
END_TEST

static sm_module *doomed;

static void remove_while_visiting(void **const *slots, size_t count, void *data)
{
    size_t attempts = allocated.attempts;
    sm_index_remove(the_index, doomed);
    doomed = NULL;
    EXPECT(allocated.attempts == attempts);
    move_fake_roots(slots, count, data);
}

START_TEST(a_visitor_may_remove_and_the_memory_comes_back)
{
    fake_program program;
    fake_stack stack;
    fake_program_init(&program, 1, 10);
    fake_stack_init(&stack, &program, 1, 2000);
    ASSERT_OK(add_fake_code(the_index, &program.code, NULL));
    sm_index_stats before = stats_of(the_index);

    fake_code code = {0};
    for (uint64_t i = 0; i < 5000; i++)
        fake_function(&code, CODE + i * 64, 160000, RECORDS(STATEPOINT(4, NO_DEOPT)));
    ASSERT_OK(add_fake_code(the_index, &code, &doomed));
    size_t visited = 0;
    ASSERT_OK(sm_scan_context(the_index, stack.context, remove_while_visiting, &visited, NULL));
    assert_fake_roots_moved(&stack, 2000, visited);
    ck_assert_uint_gt(stats_of(the_index).bytes, before.bytes + 5000 * sizeof(uint64_t));

    sm_module *empty;
    ASSERT_OK(sm_index_add_section(the_index, NULL, 0, &empty, &last_error));
    sm_index_remove(the_index, empty);
    ck_assert_uint_eq(stats_of(the_index).layouts, before.layouts);
    ck_assert_uint_lt(stats_of(the_index).bytes, before.bytes + 16384);
    fake_code_fini(&code);
    fake_stack_fini(&stack);
    fake_program_fini(&program);
}
END_TEST

START_TEST(finds_records_by_id_and_by_address)
{
    fake_code code[2] = {0};
    sm_module *modules[2];
    for (int i = 0; i < 2; i++) {
        fake_function(&code[i], CODE + i * 64, 32,
                      RECORDS({7, 0, LOCATIONS(SLOT(8)), LIST(sm_live_out, {3, 8})},
                              STATEPOINT(64, CONSTANT(0), CONSTANT(0), CONSTANT(1), CONSTANT(-5)),
                              {8, 64, 0, NULL, 0, NULL}));
        ASSERT_OK(add_fake_code(the_index, &code[i], &modules[i]));
    }
    sm_site sites[2];
    ck_assert_uint_eq(sm_index_sites_with_id(the_index, NULL, 7, NULL, 0), 2);
    ck_assert_uint_eq(sm_index_sites_with_id(the_index, modules[1], 7, sites, 2), 1);
    ck_assert(sites[0].address == CODE + 64 && sites[0].function == CODE + 64);
    ck_assert(sites[0].location_count == 1 && sites[0].locations[0].value == 8);
    ck_assert(sites[0].live_out_count == 1 && sites[0].live_outs[0].reg == 3);
    ck_assert_uint_eq(sm_index_sites_with_id(the_index, NULL, SM_DEFAULT_STATEPOINT_ID, 0, 0), 0);

    ck_assert_uint_eq(sm_index_sites_at(the_index, CODE + 64, sites, 2), 2);
    ck_assert(sites[0].id == 8 && sites[1].id == 7);
    sm_safepoint safepoint;
    ck_assert(sm_index_lookup(the_index, CODE + 64, &safepoint));
    ck_assert(safepoint.deopt_count == 1 && safepoint.deopt[0].value == -5);

    sm_index_remove(the_index, modules[0]);
    ck_assert_uint_eq(sm_index_sites_with_id(the_index, NULL, 7, NULL, 0), 1);
    fake_code_fini(&code[0]);
    fake_code_fini(&code[1]);
}
END_TEST

/* Makes the call, and if it is the one whose allocation fails, makes it again. */
#define DESPITE_FAILURE(call)                               \
    do {                                                    \
        sm_status status = (call);                          \
        EXPECT(status == SM_OK || status == SM_ERR_MEMORY); \
        failures += status != SM_OK;                        \
        EXPECT(status == SM_OK || (call) == SM_OK);         \
    } while (0)

START_TEST(each_allocation_may_fail)
{
    fake_program program;
    fake_stack stack;
    fake_program_init(&program, 2, 10);
    fake_function(&program.code, CODE, 32,
                  RECORDS({7, 0, LOCATIONS(SLOT(8)), LIST(sm_live_out, {3, 8})}));
    fake_stack_init(&stack, &program, 2, 50);

    sm_code named = describe_fake_code(&program.code);
    named.names = &(sm_function_name){CODE, "named"};
    named.name_count = 1;
    static void *global;
    named.globals = &(sm_listed_run){(uintptr_t)&global, 1, sizeof global, false};
    named.globals_size = sizeof(sm_listed_run);

    size_t failures = 0;
    size_t attempts = 0;
    for (size_t turn = 1; turn == 1 || turn <= attempts + 1; turn++) {
        allocated = (allocations){.fail_at = turn};
        sm_index *index;
        sm_world *world;
        sm_module *module;
        sm_fiber *fiber;
        sm_index_options options = {.size = sizeof options, .flags = SM_INDEX_ROOT_POSITIONS};
        DESPITE_FAILURE(sm_index_create(&options, &index, &last_error));
        DESPITE_FAILURE(sm_index_sync(index, &last_error));
        DESPITE_FAILURE(sm_index_add(index, &named, &module, &last_error));
        DESPITE_FAILURE(sm_scan_globals(index, NULL, NULL, &last_error));
        DESPITE_FAILURE(sm_world_create(NULL, &world, &last_error));
        DESPITE_FAILURE(sm_world_attach(world, NULL, &last_error));
        DESPITE_FAILURE(sm_fiber_add(world, NULL, &fiber, &last_error));
        EXPECT(sm_scan(index, NULL, NULL, NULL) == SM_OK);
        EXPECT(sm_scan_context(index, stack.context, NULL, NULL, NULL) == SM_OK);
        sm_index_remove(index, module);
        sm_world_destroy(world);
        sm_index_destroy(index);
        EXPECT(allocated.live == 0);
        attempts = allocated.attempts;
    }
    allocated.fail_at = 0;
    ck_assert_uint_gt(attempts, 300);
    ck_assert_uint_eq(failures, attempts);
    fake_stack_fini(&stack);
    fake_program_fini(&program);
}
END_TEST

START_TEST(a_list_of_globals_must_be_whole_and_its_objects_need_a_handler)
{
    static void *global;
    sm_index *index = new_index((sm_index_options){0});
    sm_listed_run run = {(uintptr_t)&global, 1, sizeof global, true};
    sm_code given = {sizeof given, .globals = &run, .globals_size = sizeof run - 1};
    ASSERT_FAILS(sm_index_add(index, &given, NULL, &last_error), SM_ERR_MALFORMED, "cut short");
    given.globals_size = sizeof run;
    ASSERT_OK(sm_index_add(index, &given, NULL, &last_error));
    ASSERT_FAILS(sm_scan_globals(index, NULL, NULL, &last_error), SM_ERR_NO_HANDLER,
                 "visit_object");
    sm_index_destroy(index);
}
END_TEST

TEST_FILE("added")
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, new_code_at_an_old_address_meets_nothing_stale);
    tcase_add_test(tests, a_failed_add_changes_nothing);
    tcase_add_test(tests, a_wrong_description_of_code_is_refused);
    tcase_add_test(tests, finds_unwind_data_that_libgcc_was_given);
    tcase_add_loop_test(tests, a_shared_function_stays_while_either_module_does, 0, 2);
    tcase_add_loop_test(tests, copies_that_disagree_are_not_shared, 0, 3);
    tcase_add_loop_test(tests, damaged_unwind_data_crashes_no_add, 0, 2);
    tcase_add_test(tests, reads_version_4_and_long_entries);
    tcase_add_test(tests, a_visitor_may_remove_and_the_memory_comes_back);
    tcase_add_test(tests, finds_records_by_id_and_by_address);
    tcase_add_test(tests, each_allocation_may_fail);
    tcase_add_test(tests, a_list_of_globals_must_be_whole_and_its_objects_need_a_handler);
}
