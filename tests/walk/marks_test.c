/* Marks, copies and the cursor's visits against a model, on random stacks of every frame layout. */
#include "arch/native.h"
#include "index/index.h"
#include "marks/marker.h"
#include "support/allocations.h"
#include "support/fake_stack.h"
#include "support/kernels.h"

#define BOTH (SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK)
#define DEPTH 400

static sm_index *the_index;
static sm_module *module;
static fake_program program;
static fake_stack stack;
static size_t visited;
static bool has_shadow_stack;
static const void *young_object;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
bool __real_sm_can_return_through_marks(void);
bool __wrap_sm_can_return_through_marks(void);
bool __wrap_sm_can_return_through_marks(void)
{
    return !has_shadow_stack && __real_sm_can_return_through_marks();
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void set_up(int kernel, uint64_t seed)
{
    fake_program_init(&program, seed, (unsigned)(seed % 3 * 10));
    the_index = new_index((sm_index_options){0});
    use_kernel(the_index, kernel);
    the_index->mark_spacing = 256;
    ASSERT_OK(add_fake_code(the_index, &program.code, &module));
    fake_stack_init(&stack, &program, seed, DEPTH);
}

static void tear_down(void)
{
    fake_stack_fini(&stack);
    sm_index_remove(the_index, module);
    sm_index_destroy(the_index);
    fake_program_fini(&program);
}

static void count_roots(void **const *slots, size_t count, void *total)
{
    (void)slots;
    *(size_t *)total += count;
}

static bool is_young_object(const void *object, void *data)
{
    EXPECT(object && data == &visited);
    return object == young_object;
}

static sm_status scan(sm_scan_options options, sm_visit_fn *visit)
{
    options.size = sizeof options;
    options.stays_young = is_young_object;
    visited = 0;
    return sm_scan_with(the_index, stack.context, &options, visit, &visited, &last_error);
}

/* The youngest frame from `first` on whose return address is a mark; or DEPTH. */
static size_t marked_frame(size_t first)
{
    while (first < DEPTH && !sm_is_mark((sm_return_address){stack.frame_sp[first][-1]}))
        first++;
    return first;
}

static size_t stack_bytes(void)
{
    return (size_t)((char *)stack.high - (char *)stack.context);
}

static size_t relays_in_use(void)
{
    size_t count = 0;
    for (size_t i = 0; i < SM_RELAYS; i++)
        count += sm_relays[i].key != 0;
    return count;
}

START_TEST(a_scan_stops_at_the_first_mark)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        set_up(_i, seed);
        sm_scan_options minor = {.flags = BOTH};
        ASSERT_OK(scan((sm_scan_options){0}, count_roots));
        size_t all = visited;
        ASSERT_OK(scan(minor, count_roots));
        ck_assert_uint_eq(visited, all);
        size_t first = marked_frame(0);
        ck_assert_uint_lt(first, DEPTH / 4);
        bool stops = seed % 2;
        ASSERT_OK(scan(stops ? minor : (sm_scan_options){0}, move_fake_roots));
        assert_fake_roots_moved(&stack, stops ? first : DEPTH, visited);
        tear_down();
        ck_assert_uint_eq(relays_in_use(), 0);
    }
}
END_TEST

static const fake_root *random_base(uint64_t *seed)
{
    const fake_root *root;
    do
        root = &stack.roots.items[random_below(seed, stack.roots.count)];
    while (root->value != root->base_value);
    return root;
}

/* A major scan must also take out the marks that an earlier one left. */
START_TEST(no_mark_hides_a_young_root)
{
    size_t marked = 0;
    for (uint64_t seed = 0, state = 1; seed < 10; seed++) {
        set_up(_i, seed);
        for (int round = 0; round < 100; round++) {
            const fake_root *young = random_base(&state);
            young_object = sm_pointer(young->value);
            ASSERT_OK(scan((sm_scan_options){.flags = SM_SCAN_LEAVE_MARKS}, count_roots));
            EXPECT(marked_frame(0) > young->frame);
            marked += marked_frame(0) < DEPTH;
        }
        tear_down();
    }
    ck_assert_uint_gt(marked, 400);
}
END_TEST

/* Each bit of `_i` makes one of five roots null. A mark was planned before each. */
START_TEST(null_roots_are_neither_asked_about_nor_young)
{
    for (size_t young = 0; young < 5; young++) {
        void *roots[5], **slots[5];
        sm_marker marker = {.count = 5};
        for (size_t i = 0; i < 5; i++) {
            slots[i] = &roots[i];
            roots[i] = _i >> i & 1 ? NULL : slots[i];
            marker.planned[i].first_root = (uint16_t)i;
        }
        young_object = slots[young];
        sm_marker_ask(&marker, slots, 5, is_young_object, &visited);
        ck_assert_uint_eq(marker.count, roots[young] ? 4 - young : 5);
    }
}
END_TEST

static void change_roots(void **const *slots, size_t count, void *unused)
{
    (void)unused;
    while (count--)
        *(uint64_t *)slots[count] += SM_BIT(44);
}

static void step_to_frame(sm_cursor *cursor, size_t number, sm_frame *frame)
{
    sm_cursor_init(cursor, the_index, stack.context);
    for (size_t i = 0; i <= number; i++)
        ASSERT_OK(sm_cursor_next(cursor, frame, &last_error));
}

START_TEST(a_mark_goes_when_a_root_behind_it_is_written)
{
    set_up(_i, 1);
    uint64_t state = 1;
    for (int round = 0; round < 90; round++) {
        ASSERT_OK(scan((sm_scan_options){.flags = SM_SCAN_LEAVE_MARKS}, count_roots));
        size_t first = marked_frame(0), written = random_base(&state)->frame;
        ASSERT_OK(scan((sm_scan_options){0}, count_roots));
        EXPECT(first < DEPTH && marked_frame(0) == first);

        sm_cursor cursor;
        sm_frame frame;
        void *slot;
        step_to_frame(&cursor, written, &frame);
        if (round % 3 == 0) {
            ASSERT_OK(sm_cursor_address(&cursor, frame.safepoint.bases, &slot, &last_error));
        } else if (round % 3 == 1) {
            ASSERT_OK(sm_cursor_visit(&cursor, change_roots, NULL, &last_error));
        } else {
            ASSERT_OK(scan((sm_scan_options){0}, change_roots));
        }
        EXPECT(marked_frame(0) > written);
    }
    tear_down();
}
END_TEST

START_TEST(an_index_trusts_no_mark_of_one_that_is_gone)
{
    set_up(_i, 1);
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, count_roots));
    size_t all = visited;
    sm_index_destroy(the_index);
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(add_fake_code(the_index, &program.code, &module));
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, count_roots));
    ck_assert(marked_frame(0) < DEPTH && visited == all);
    tear_down();
}
END_TEST

START_TEST(a_scan_that_fails_at_a_later_stack_leaves_no_mark)
{
    set_up(_i, 1);
    sm_context broken = {(uintptr_t)&broken, .return_address = 0x1230};
    sm_scan_options options = {sizeof options, .flags = BOTH, .stays_young = is_never_young};
    ASSERT_FAILS(sm_scan_contexts(the_index, (sm_context *[]){stack.context, &broken}, 2, &options,
                                  count_roots, &visited, &last_error),
                 SM_ERR_UNKNOWN_CODE, "no code");
    ck_assert(visited && marked_frame(0) == DEPTH);
    tear_down();
}
END_TEST

/* Either pass may be the one that moves the bases. */
START_TEST(a_derived_pointer_that_is_listed_twice_moves_once)
{
    for (int moves_first = 0; moves_first < 2; moves_first++) {
        set_up(_i, 8);
        sm_derived_buffer buffer = {0};
        sm_scan_options options = {.flags = SM_SCAN_GROW_DEFERRED, .deferred = &buffer};
        ASSERT_OK(scan(options, moves_first ? move_fake_roots : count_roots));
        ASSERT_OK(scan(options, moves_first ? count_roots : move_fake_roots));
        sm_derived_buffer_update(&buffer);
        assert_fake_roots_moved(&stack, DEPTH, visited);
        sm_derived_buffer_free(&buffer);
        ck_assert(!buffer.items && !buffer.capacity);
        tear_down();
    }
}
END_TEST

START_TEST(unmarking_restores_each_word)
{
    set_up(_i, 1);
    void *before = memcpy(malloc(stack_bytes()), stack.context, stack_bytes());
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, count_roots));
    ck_assert(memcmp(before, stack.context, stack_bytes()) != 0);
    ASSERT_OK(sm_stack_unmark(the_index, stack.context, NULL, &last_error));
    ck_assert(memcmp(before, stack.context, stack_bytes()) == 0);
    free(before);
    tear_down();
}
END_TEST

START_TEST(only_a_whole_visit_leaves_marks)
{
    set_up(_i, 2);
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, NULL));
    ASSERT_OK(scan((sm_scan_options){.flags = SM_SCAN_STOP_AT_MARK}, count_roots));
    ASSERT_OK(
        scan((sm_scan_options){.flags = BOTH, .stop_at = stack.frame_sp[DEPTH - 1]}, count_roots));
    ASSERT_FAILS(scan((sm_scan_options){.flags = BOTH, .stack_high = stack.frame_sp[DEPTH - 1]},
                      count_roots),
                 SM_ERR_BAD_STACK, "bounds");
    has_shadow_stack = true;
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, count_roots));
    has_shadow_stack = false;
    ck_assert_uint_eq(marked_frame(0), DEPTH);
    tear_down();
}
END_TEST

START_TEST(without_a_free_relay_the_scan_is_whole)
{
    set_up(_i, 3);
    for (uint64_t address = 1; relays_in_use() < SM_RELAYS; address += 1000) {
        for (uint64_t i = 0; i < 1000; i++)
            sm_make_mark((sm_return_address){address + i}, the_index->owner);
    }
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, count_roots));
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, move_fake_roots));
    assert_fake_roots_moved(&stack, DEPTH, visited);
    tear_down();
    ck_assert_uint_eq(relays_in_use(), SM_RELAYS);
    memset(sm_relays, 0, sizeof sm_relays);
}
END_TEST

START_TEST(removing_a_module_keeps_the_relays_of_code_between_its_functions)
{
    const uint64_t first = 0x7600000000;
    fake_code outer = {0}, inner = {0};
    fake_function(&outer, first, 16, RECORDS(STATEPOINT(4, NO_DEOPT)));
    fake_function(&outer, first + 128, 16, RECORDS(STATEPOINT(4, NO_DEOPT)));
    fake_function(&inner, first + 64, 16, RECORDS(STATEPOINT(4, NO_DEOPT)));
    the_index = new_index((sm_index_options){0});
    the_index->has_left_marks = true;
    ASSERT_OK(add_fake_code(the_index, &outer, &module));
    ASSERT_OK(add_fake_code(the_index, &inner, NULL));
    uint64_t marks[3];
    for (size_t i = 0; i < 3; i++)
        marks[i] = sm_make_mark((sm_return_address){first + 64 * i + 4}, the_index->owner);
    sm_index_remove(the_index, module);
    ck_assert(relays_in_use() == 1 && sm_relay_of((sm_return_address){marks[1]})->key);
    sm_index_destroy(the_index);
    fake_code_fini(&outer);
    fake_code_fini(&inner);
}
END_TEST

static void visit_by_cursor(const sm_scan_options *options)
{
    sm_cursor cursor;
    sm_frame frame;
    visited = 0;
    ASSERT_OK(sm_cursor_init_with(&cursor, the_index, stack.context, options, &last_error));
    for (size_t i = 0; i < DEPTH; i++) {
        ASSERT_OK((i % 2 ? sm_cursor_next : sm_cursor_skim)(&cursor, &frame, &last_error));
        EXPECT(frame.cfa == (uintptr_t)stack.frame_sp[i + 1] + (uintptr_t)options->stack_delta);
        EXPECT(!sm_is_mark((sm_return_address){frame.return_address}));
        for (int again = 0; again < 2; again++)
            ASSERT_OK(sm_cursor_visit(&cursor, move_fake_roots, &visited, &last_error));
    }
    ASSERT_OK(sm_cursor_skim(&cursor, &frame, &last_error));
    ck_assert_int_eq(frame.kind, SM_FRAME_END);
    ASSERT_FAILS(sm_cursor_visit(&cursor, move_fake_roots, &visited, &last_error), SM_ERR_ARGUMENT,
                 "not at a frame");
}

START_TEST(a_copy_is_scanned_where_it_lies)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        set_up(_i, seed);
        char *copy = memcpy(malloc(stack_bytes()), stack.context, stack_bytes());
        memset(stack.context, 0xdb, stack_bytes());
        sm_scan_options options = {sizeof options, copy, copy + stack_bytes(),
                                   .stack_delta = copy - (char *)stack.context};
        options.flags = SM_SCAN_LEAVE_MARKS;
        ASSERT_OK(scan(options, count_roots));
        visited = 0;
        sm_index *marking = the_index; /* Another's visitors leave its marks alone. */
        the_index = new_index((sm_index_options){0});
        use_kernel(the_index, _i);
        ASSERT_OK(add_fake_code(the_index, &program.code, NULL));
        options.flags = 0;
        if (seed % 3 == 0)
            ASSERT_OK(scan(options, move_fake_roots));
        else if (seed % 3 == 1)
            visit_by_cursor(&options);
        else
            ASSERT_OK(sm_scan_context(the_index, (sm_context *)copy, move_fake_roots, &visited,
                                      &last_error));
        memcpy(stack.context, copy, stack_bytes());
        assert_fake_roots_moved(&stack, DEPTH, visited);
        ck_assert_uint_lt(marked_frame(0), DEPTH);
        free(copy);
        sm_index_destroy(the_index);
        the_index = marking;
        tear_down();
    }
}
END_TEST

START_TEST(a_deferred_buffer_grows)
{
    set_up(_i, 8);
    sm_derived_buffer buffer = {0};
    sm_scan_options options = {.flags = SM_SCAN_GROW_DEFERRED, .deferred = &buffer};
    allocated = (allocations){.fail_at = 1};
    sm_status status = scan(options, count_roots);
    allocated.fail_at = 0;
    ASSERT_FAILS(status, SM_ERR_MEMORY, "memory");
    ASSERT_OK(scan(options, move_fake_roots));
    ck_assert_uint_gt(buffer.count, 50);
    sm_derived_buffer_update(&buffer);
    assert_fake_roots_moved(&stack, DEPTH, visited);
    sm_derived_buffer_free(&buffer);
    tear_down();
}
END_TEST

START_TEST(wrong_options_are_refused)
{
    set_up(SM_KERNEL_STEPPER, 5);
    ASSERT_FAILS(scan((sm_scan_options){.flags = 1 << 20}, NULL), SM_ERR_UNSUPPORTED, "newer");
    sm_scan_options unasked = {.size = sizeof unasked, .flags = SM_SCAN_LEAVE_MARKS};
    ASSERT_FAILS(
        sm_scan_with(the_index, stack.context, &unasked, count_roots, &visited, &last_error),
        SM_ERR_ARGUMENT, "stays_young");
    ASSERT_FAILS(scan((sm_scan_options){.stack_delta = 4}, NULL), SM_ERR_ARGUMENT, "multiple of 8");
    sm_scan_options moved = {.size = sizeof moved, .stack_delta = 16};
    ASSERT_FAILS(scan(moved, NULL), SM_ERR_ARGUMENT, "no copy of the context");
    ASSERT_FAILS(sm_scan_with(the_index, NULL, &moved, NULL, NULL, &last_error), SM_ERR_ARGUMENT,
                 "running stack");
    ASSERT_FAILS(sm_stack_unmark(the_index, NULL, &moved, &last_error), SM_ERR_ARGUMENT,
                 "running stack");
    sm_cursor cursor;
    ASSERT_FAILS(sm_cursor_init_with(&cursor, the_index, NULL, NULL, &last_error), SM_ERR_ARGUMENT,
                 "null");
    tear_down();
}
END_TEST

START_TEST(a_copy_that_leads_to_another_stack_is_refused)
{
    struct {
        sm_context context;
        uint64_t link[4];
        sm_context older;
    } original = {{(uintptr_t)&original.context, .return_address = (uintptr_t)sm_reenter_return},
                  {(uintptr_t)&original.older},
                  {(uintptr_t)&original.older, .return_address = (uintptr_t)sm_enter_return}},
      copy = original;
    the_index = new_index((sm_index_options){0});
    ASSERT_OK(sm_scan_context(the_index, &copy.context, NULL, NULL, &last_error));
    copy.older.made_at = 0;
    ASSERT_FAILS(sm_scan_context(the_index, &copy.context, NULL, NULL, &last_error),
                 SM_ERR_BAD_STACK, "another stack");
    copy.link[0] = (uintptr_t)&the_index;
    ASSERT_FAILS(sm_scan_context(the_index, &copy.context, NULL, NULL, &last_error),
                 SM_ERR_BAD_STACK, "another stack");
    sm_index_destroy(the_index);
}
END_TEST

static void count_narrow(uint32_t *slot, void *total) /* NOLINT(readability-non-const-parameter) */
{
    *(size_t *)total += slot ? 10 : 0;
}

static void count_object(void *object, void *total)
{
    *(size_t *)total += object ? 100 : 0;
}

/* Whether a scan leaves any mark on a stack whose frames all have this root. */
static bool leaves_marks_among(int kernel, sm_location root)
{
    const uint64_t address = 0x7700000000;
    fake_code code = {0};
    fake_function(&code, address, 16, RECORDS(STATEPOINT(4, NO_DEOPT, root, root)));
    the_index = new_index((sm_index_options){.visit_narrow = count_narrow});
    use_kernel(the_index, kernel);
    the_index->mark_spacing = 256;
    ASSERT_OK(add_fake_code(the_index, &code, &module));
    struct {
        sm_context context;
        uint64_t frames[DEPTH][2];
    } alike = {.context = {(uintptr_t)&alike.context, .return_address = address + 4}};
    for (size_t i = 0; i < DEPTH; i++)
        alike.frames[i][1] = i < DEPTH - 1 ? address + 4 : (uintptr_t)sm_enter_return;
    stack.context = &alike.context;
    ASSERT_OK(scan((sm_scan_options){.flags = BOTH}, count_roots));
    stack.context = NULL;
    bool has_marks = relays_in_use();
    sm_index_remove(the_index, module);
    sm_index_destroy(the_index);
    fake_code_fini(&code);
    return has_marks;
}

START_TEST(no_mark_hides_a_root_that_is_not_asked_about)
{
    ck_assert(leaves_marks_among(_i, SLOT(0)));
    ck_assert(!leaves_marks_among(_i, SLOT_OF(4, 0)));
    ck_assert(!leaves_marks_among(_i, IN_COLUMN(1))); /* Only the youngest frame reports it. */
}
END_TEST

START_TEST(added_code_has_names_and_takes_handlers_from_the_scan)
{
    const uint64_t address = 0x7700000000;
    fake_code code = {0}, other_code = {0};
    fake_function(&code, address, 32,
                  RECORDS(STATEPOINT(4, NO_DEOPT, SLOT_OF(4, 8), SLOT_OF(4, 8), OBJECT(16))));
    fake_function(&other_code, address + 64, 16, RECORDS(STATEPOINT(4, NO_DEOPT)));
    sm_function_name names[] = {{address + 64, "later"}, {address, NULL}, {address, "alias"}};
    sm_code given = describe_fake_code(&code);
    given.name = "unit";
    given.names = names;
    given.name_count = 3;
    sm_module *other;
    the_index = new_index(
        (sm_index_options){.flags = SM_INDEX_HANDLERS_IN_SCANS | SM_INDEX_ROOT_POSITIONS});
    ASSERT_FAILS(sm_index_add(the_index, &given, &module, &last_error), SM_ERR_ARGUMENT, "null");
    names[1].name = "first";
    ASSERT_OK(sm_index_add(the_index, &given, &module, &last_error));
    ASSERT_OK(add_fake_code(the_index, &other_code, &other));
    struct {
        sm_context context;
        uint64_t frame[4];
    } small = {{(uintptr_t)&small.context, .return_address = address + 4},
               {[3] = (uintptr_t)sm_enter_return}};
    stack.context = &small.context;

    ASSERT_OK(scan((sm_scan_options){0}, NULL));
    ASSERT_FAILS(scan((sm_scan_options){.visit_object = count_object}, count_roots),
                 SM_ERR_NO_HANDLER, "sm_scan_options");
    ASSERT_FAILS(scan((sm_scan_options){.visit_narrow = count_narrow}, count_roots),
                 SM_ERR_NO_HANDLER, "sm_scan_options");
    ASSERT_OK(scan((sm_scan_options){.visit_narrow = count_narrow, .visit_object = count_object},
                   count_roots));
    ck_assert_uint_eq(visited, 110);

    sm_cursor cursor;
    sm_frame frame;
    sm_frame_function function;
    uint32_t position;
    sm_cursor_init(&cursor, the_index, &small.context);
    ck_assert(!sm_cursor_name(&cursor));
    ASSERT_OK(sm_cursor_next(&cursor, &frame, &last_error));
    ASSERT_OK(sm_cursor_function(&cursor, &function, &last_error));
    ck_assert(function.start == address && function.end == address + 64 &&
              function.module == module);
    ck_assert_str_eq(function.module_name, "unit");
    ck_assert_str_eq(sm_cursor_name(&cursor), "first");
    ASSERT_OK(sm_cursor_position(&cursor, frame.safepoint.objects, &position, &last_error));
    ck_assert_uint_eq(position, 2);
    ASSERT_FAILS(sm_cursor_position(&cursor, &SLOT(0), &position, &last_error), SM_ERR_ARGUMENT,
                 "not one of");

    bool holds;
    ASSERT_OK(sm_stack_holds_module(the_index, &small.context, NULL, module, &holds, &last_error));
    ck_assert(holds);
    ASSERT_OK(sm_stack_holds_module(the_index, &small.context, NULL, other, &holds, &last_error));
    ck_assert(!holds);
    small.frame[3] = 0x1230;
    ck_assert(sm_stack_holds_module(the_index, &small.context, NULL, other, &holds, NULL) && holds);
    sm_index_destroy(the_index);
    fake_code_fini(&code);
    fake_code_fini(&other_code);
}
END_TEST

TEST_FILE("marks")
{
    add_for_each_kernel(tests, a_scan_stops_at_the_first_mark);
    add_for_each_kernel(tests, no_mark_hides_a_young_root);
    add_for_each_kernel(tests, no_mark_hides_a_root_that_is_not_asked_about);
    add_for_each_kernel(tests, a_mark_goes_when_a_root_behind_it_is_written);
    add_for_each_kernel(tests, an_index_trusts_no_mark_of_one_that_is_gone);
    add_for_each_kernel(tests, a_scan_that_fails_at_a_later_stack_leaves_no_mark);
    add_for_each_kernel(tests, a_derived_pointer_that_is_listed_twice_moves_once);
    add_for_each_kernel(tests, unmarking_restores_each_word);
    add_for_each_kernel(tests, only_a_whole_visit_leaves_marks);
    add_for_each_kernel(tests, without_a_free_relay_the_scan_is_whole);
    add_for_each_kernel(tests, a_copy_is_scanned_where_it_lies);
    add_for_each_kernel(tests, a_deferred_buffer_grows);
    tcase_add_test(tests, removing_a_module_keeps_the_relays_of_code_between_its_functions);
    tcase_add_loop_test(tests, null_roots_are_neither_asked_about_nor_young, 0, 32);
    tcase_add_test(tests, wrong_options_are_refused);
    tcase_add_test(tests, a_copy_that_leads_to_another_stack_is_refused);
    tcase_add_test(tests, added_code_has_names_and_takes_handlers_from_the_scan);
}
