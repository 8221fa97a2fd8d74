/* Every kernel against a model, on random stacks of every frame layout. */
#include "arch/native.h"
#include "index/index.h"
#include "support/fake_stack.h"
#include "support/kernels.h"
#include "walk/batch.h"

#include <sys/mman.h>

#define ROUNDS 48 /* Each mix of habits, oddity and table size. */

typedef struct trial {
    sm_index *index;
    const fake_program *program;
    fake_stack stack;
    size_t depth;
    uint64_t seed;
    size_t visited;
} trial;

/* A table this large is looked up in another way. */
static void enlarge_table(sm_index *index, fake_code *code)
{
    test_record records[50];
    const sm_location no_roots[] = {NO_DEOPT};
    for (uint32_t i = 0; i < SM_COUNT(records); i++)
        records[i] = (test_record){SM_DEFAULT_STATEPOINT_ID, 8 + i, 3, no_roots, 0, NULL};
    for (uint64_t i = 0; i < 200; i++)
        fake_function(code, UINT64_C(0x610000100000) + 64 * i, 16, SM_COUNT(records), records);
    ASSERT_OK(add_fake_code(index, code, NULL));
    EXPECT(!atomic_load(&index->tables.main)->sparse_shift);
}

static size_t most_rules;

static sm_status check_tables(const sm_index *index)
{
    const sm_safepoints *all =
        &SM_CONTAINER(index->registry.added_modules.first, sm_module, link)->safepoints;
    for (size_t i = 0; i < all->part_count; i++) {
        const sm_table *table = all->parts[i].table;
        most_rules = sm_max(most_rules, table->rule_count);
        SM_TRY(sm_table_check(table, sm_table_sections_of(table).end, SM_NATIVE_ARCH, &last_error));
    }
    return SM_OK;
}

static void on_random_stacks(int kernel, void (*check)(trial *t))
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        fake_program program;
        fake_program_init(&program, round, round % 3 * 10);
        trial t = {.index = new_index((sm_index_options){0}), .program = &program, .seed = round};
        use_kernel(t.index, kernel);
        ASSERT_OK(add_fake_code(t.index, &program.code, NULL));
        ASSERT_OK(check_tables(t.index));
        fake_code padding = {0};
        if (round / 8 % 2)
            enlarge_table(t.index, &padding);
        for (size_t longest = 2; longest <= 2000; longest *= 10) {
            t.depth = random_below(&t.seed, longest);
            t.visited = 0;
            fake_stack_init(&t.stack, &program, t.seed, t.depth);
            check(&t);
            fake_stack_fini(&t.stack);
        }
        sm_index_destroy(t.index);
        fake_program_fini(&program);
        fake_code_fini(&padding);
    }
}

static sm_status scan(trial *t, sm_scan_options options, sm_visit_fn *visit)
{
    options.size = sizeof options;
    return sm_scan_with(t->index, t->stack.context, &options, visit, &t->visited, &last_error);
}

static void check_whole_scan(trial *t)
{
    ASSERT_OK(sm_scan_context(t->index, t->stack.context, NULL, NULL, &last_error));
    assert_fake_roots_moved(&t->stack, 0, 0);
    ASSERT_OK(
        sm_scan_context(t->index, t->stack.context, move_fake_roots, &t->visited, &last_error));
    assert_fake_roots_moved(&t->stack, t->depth, t->visited);
}

START_TEST(moves_each_root_once)
{
    on_random_stacks(_i, check_whole_scan);
    ck_assert_uint_gt(most_rules, SM_ENTRY_RULES);
}
END_TEST

static void check_failed_scan(trial *t)
{
    size_t broken = random_below(&t->seed, t->depth + 1);
    uint64_t wrong = t->stack.frame_sp[broken][-1] ^= SM_BIT(40);
    EXPECT(scan(t, (sm_scan_options){0}, move_fake_roots) == SM_ERR_UNKNOWN_CODE);
    EXPECT(last_error.address == wrong);
    assert_fake_roots_moved(&t->stack, broken, t->visited);
}

START_TEST(keeps_derived_pointers_right_after_an_error)
{
    on_random_stacks(_i, check_failed_scan);
}
END_TEST

static void check_stop(trial *t)
{
    size_t stop = random_below(&t->seed, t->depth + 1);
    bool after_managed =
        stop && sm_index_lookup(t->index, t->stack.frame_sp[stop - 1][-1], &(sm_safepoint){0});
    char *address = (char *)t->stack.frame_sp[stop] - after_managed * random_below(&t->seed, 8);
    ASSERT_OK(scan(t, (sm_scan_options){.stop_at = address}, move_fake_roots));
    assert_fake_roots_moved(&t->stack, stop, t->visited);
}

static void check_passed_stop(trial *t)
{
    ASSERT_OK(scan(t, (sm_scan_options){.stop_at = t->stack.frame_sp[0] - 1}, move_fake_roots));
    assert_fake_roots_moved(&t->stack, t->depth, t->visited);
}

START_TEST(stops_at_an_address)
{
    on_random_stacks(_i, check_stop);
    on_random_stacks(_i, check_passed_stop);
}
END_TEST

static void check_bounds(trial *t)
{
    size_t inside = t->seed % 2 ? t->depth : random_below(&t->seed, t->depth + 1);
    sm_scan_options options = {.stack_low = t->stack.low, .stack_high = t->stack.frame_sp[inside]};
    EXPECT(scan(t, options, move_fake_roots) == (inside == t->depth ? SM_OK : SM_ERR_BAD_STACK));
    assert_fake_roots_moved(&t->stack, inside, t->visited);
}

START_TEST(keeps_inside_the_bounds)
{
    on_random_stacks(_i, check_bounds);
}
END_TEST

static bool has_frame_pointer(const trial *t, size_t frame)
{
    sm_safepoint found;
    return frame < t->depth && sm_index_lookup(t->index, t->stack.frame_sp[frame][-1], &found) &&
           found.cfa_register != SP_REGISTER;
}

/* A frame pointer that is misaligned, leads back, or leaves the stack. */
static void damage_frame_pointer(trial *t, size_t frame, uint64_t *fp)
{
    const uint64_t damaged[] = {*fp + 4, (uintptr_t)(t->stack.frame_sp[frame] - 4), -(uint64_t)8,
                                (uintptr_t)t->stack.high};
    sm_scan_options options = {.stack_low = t->stack.low, .stack_high = t->stack.high};
    for (size_t i = 0; i < SM_COUNT(damaged); i++) {
        *fp = damaged[i];
        /* The younger frames' roots can move only once. */
        bool moves = !frame || i + 1 == SM_COUNT(damaged);
        EXPECT(scan(t, options, moves ? move_fake_roots : NULL) == SM_ERR_BAD_STACK);
        EXPECT(last_error.address == t->stack.frame_sp[frame][-1]);
        assert_fake_roots_moved(&t->stack, moves ? frame : 0, t->visited);
    }
}

static void check_damaged_frame_pointer(trial *t)
{
    if (has_frame_pointer(t, 0))
        damage_frame_pointer(t, 0, &t->stack.context->saved[SM_FP_COLUMN]);
}

/* The kernel takes this frame pointer from the frame before, and not from the registers. */
static void check_damage_inside_a_run(trial *t)
{
    size_t frame = 1 + random_below(&t->seed, t->depth + 1);
    if (has_frame_pointer(t, frame) && has_frame_pointer(t, frame - 1))
        damage_frame_pointer(t, frame, &t->stack.frame_sp[frame][-2]);
}

START_TEST(refuses_a_damaged_frame_pointer)
{
    on_random_stacks(_i, check_damaged_frame_pointer);
    on_random_stacks(_i, check_damage_inside_a_run);
}
END_TEST

static SM_VECTOR(void **) queued;

static void queue_slots(void **const *slots, size_t count, void *data)
{
    (void)data;
    for (size_t i = 0; i < count; i++)
        EXPECT(SM_APPEND(&queued, slots[i]));
}

static void check_deferring(trial *t)
{
    sm_derived_buffer buffer = {0};
    sm_scan_options options = {.deferred = &buffer};
    ASSERT_OK(scan(t, options, NULL));
    size_t needed = buffer.needed;
    EXPECT(buffer.count == 0);
    buffer =
        (sm_derived_buffer){calloc(needed + 1, sizeof(sm_derived)), needed ? needed - 1 : 0, 0, 0};
    EXPECT(scan(t, options, queue_slots) == (needed ? SM_ERR_LIMIT : SM_OK));

    buffer = (sm_derived_buffer){buffer.items, needed, 0, 0};
    queued.count = 0;
    ASSERT_OK(scan(t, options, queue_slots));
    EXPECT(buffer.count == needed);
    assert_fake_roots_moved(&t->stack, 0, 0);
    if (queued.count)
        move_fake_roots(queued.items, queued.count, &t->visited);
    sm_derived_buffer_update(&buffer);
    EXPECT(buffer.count == 0);
    assert_fake_roots_moved(&t->stack, t->depth, t->visited);
    free(buffer.items);
}

/* As a scan inside the visitor would, with the same buffer. */
static void fill_buffer(void **const *slots, size_t count, void *buffer)
{
    (void)slots, (void)count;
    ((sm_derived_buffer *)buffer)->count = ((sm_derived_buffer *)buffer)->capacity;
}

static void check_buffer_filled_meanwhile(trial *t)
{
    sm_derived_buffer buffer = {0};
    sm_scan_options options = {sizeof options, .deferred = &buffer};
    ASSERT_OK(scan(t, options, NULL));
    size_t needed = buffer.needed;
    buffer = (sm_derived_buffer){calloc(needed + 1, sizeof(sm_derived)), needed, 0, 0};
    EXPECT(sm_scan_with(t->index, t->stack.context, &options, fill_buffer, &buffer, NULL) ==
           (needed ? SM_ERR_LIMIT : SM_OK));
    EXPECT(buffer.count <= needed);
    free(buffer.items);
}

START_TEST(defers_derived_pointers)
{
    on_random_stacks(_i, check_deferring);
    on_random_stacks(_i, check_buffer_filled_meanwhile);
}
END_TEST

static void count_slots(void **const *slots, size_t count, void *total)
{
    (void)slots;
    *(size_t *)total += count;
}

static void check_read_only(trial *t)
{
    size_t bytes = (size_t)(t->stack.high - t->stack.low) * sizeof *t->stack.low;
    EXPECT(mprotect(t->stack.low, bytes, PROT_READ) == 0);
    ASSERT_OK(scan(t, (sm_scan_options){0}, count_slots));
}

START_TEST(writes_nothing_if_nothing_moves)
{
    on_random_stacks(_i, check_read_only);
}
END_TEST

#define STACKS 40

static void check_many_stacks(trial *t)
{
    fake_stack stacks[STACKS];
    sm_context *contexts[STACKS];
    size_t depths[STACKS], bases[STACKS] = {0};
    size_t count = random_below(&t->seed, STACKS + 1), all_bases = 0;
    size_t broken = t->depth % 2 ? count : random_below(&t->seed, count + 1);
    for (size_t i = 0; i < count; i++) {
        depths[i] = random_below(&t->seed, 20);
        fake_stack_init(&stacks[i], t->program, t->seed + i, depths[i]);
        contexts[i] = stacks[i].context;
        if (i == broken)
            stacks[i].frame_sp[depths[i] = random_below(&t->seed, depths[i] + 1)][-1] ^= SM_BIT(40);
        if (i > broken)
            depths[i] = 0;
        for (size_t j = 0; j < stacks[i].roots.count; j++) {
            const fake_root *root = &stacks[i].roots.items[j];
            bases[i] += root->frame < depths[i] && root->value == root->base_value;
        }
        all_bases += bases[i];
    }

    EXPECT(sm_scan_contexts(t->index, contexts, count, NULL, move_fake_roots, &t->visited, NULL) ==
           (broken < count ? SM_ERR_UNKNOWN_CODE : SM_OK));
    EXPECT(t->visited == all_bases);
    for (size_t i = 0; i < count; i++) {
        assert_fake_roots_moved(&stacks[i], depths[i], bases[i]);
        fake_stack_fini(&stacks[i]);
    }
}

START_TEST(scans_many_stacks_in_one_call)
{
    on_random_stacks(_i, check_many_stacks);
}
END_TEST

START_TEST(refuses_a_list_of_contexts_that_would_visit_a_stack_twice)
{
    sm_index *index = new_index((sm_index_options){0});
    sm_context *contexts[2] = {0};
    ASSERT_FAILS(sm_scan_contexts(index, contexts, 2, NULL, NULL, NULL, &last_error),
                 SM_ERR_ARGUMENT, "2 contexts are null");
    ASSERT_FAILS(sm_scan_contexts(index, NULL, 2, NULL, NULL, NULL, &last_error), SM_ERR_ARGUMENT,
                 "array of 2 contexts is null");
    ASSERT_OK(sm_scan_contexts(index, NULL, 0, NULL, NULL, NULL, &last_error));
    sm_index_destroy(index);
}
END_TEST

START_TEST(adding_and_removing_keep_the_cached_rules_of_foreign_frames)
{
    sm_index *index = new_index((sm_index_options){0});
    uint64_t generation = index->generation;
    fake_code code = {0};
    sm_module *module;
    fake_function(&code, 0x7500000000, 16, RECORDS(STATEPOINT(4, NO_DEOPT)));
    ASSERT_OK(add_fake_code(index, &code, &module));
    sm_index_remove(index, module);
    ck_assert_uint_eq(index->generation, generation);
    sm_index_destroy(index);
    fake_code_fini(&code);
}
END_TEST

START_TEST(an_add_inside_a_loaded_object_drops_the_cached_rules_of_foreign_frames)
{
    sm_index *index = new_index((sm_index_options){0});
    ASSERT_OK(sm_index_sync(index, &last_error));
    uint64_t generation = index->generation;
    sm_code stub = {sizeof stub, .stubs = (uintptr_t[]){(uintptr_t)count_slots}, .stub_count = 1};
    ASSERT_OK(sm_index_add(index, &stub, NULL, &last_error));
    ck_assert_uint_ne(index->generation, generation);
    sm_index_destroy(index);
}
END_TEST

START_TEST(a_small_module_that_comes_and_goes_seldom_rebuilds_a_large_window)
{
    sm_index *index = new_index((sm_index_options){0});
    fake_code padding = {0};
    enlarge_table(index, &padding);
    size_t rebuilds = 0;
    for (uint32_t round = 0; round < 200; round++) {
        fake_code code = {0};
        sm_module *module;
        fake_function(&code, 0x610000000000, 32 + 16 * round,
                      RECORDS(STATEPOINT(4, NO_DEOPT, SLOT(0), SLOT(8))));
        const sm_scan_table *before = index->tables.main;
        ASSERT_OK(add_fake_code(index, &code, &module));
        rebuilds += index->tables.main != before;
        sm_index_remove(index, module);
        fake_code_fini(&code);
    }
    ck_assert_uint_le(rebuilds, 3);
    sm_index_destroy(index);
    fake_code_fini(&padding);
}
END_TEST

/* The young frame's last base fills a batch, so its derived pointer is flushed with no slot. */
START_TEST(remembers_a_register_that_only_an_update_moves)
{
    const uint64_t young = 0x7500000000, foreign = young + 64, old = young + 128;
    enum {
        WORDS = SM_BATCH_SLOTS + 2
    };
    sm_location roots[3 + 2 * SM_BATCH_SLOTS + 2] = {NO_DEOPT}, *pair = roots + 3;
    for (int64_t i = 0; i <= SM_BATCH_SLOTS; i++, pair += 2) {
        pair[0] = SLOT(8 * (i - (i == SM_BATCH_SLOTS)));
        pair[1] = i < SM_BATCH_SLOTS ? pair[0] : IN_COLUMN(1);
    }
    fake_code code = {0};
    fake_function(&code, young, 8 * WORDS, 1,
                  &(test_record){SM_DEFAULT_STATEPOINT_ID, 4, SM_COUNT(roots), roots, 0, NULL});
    fake_function(&code, foreign, 16, 0, NULL);
    fake_function(&code, old, 16, RECORDS(STATEPOINT(4, NO_DEOPT, IN_COLUMN(1), SLOT(0))));
    sm_index *index = new_index((sm_index_options){0});
    use_kernel(index, _i);
    ASSERT_OK(add_fake_code(index, &code, NULL));

    const uint64_t object = 1 << 16;
    struct {
        sm_context context;
        uint64_t young[WORDS], foreign[2], old[2];
    } stack = {{(uintptr_t)&stack.context, .return_address = young + 4, .saved[1] = object + 8},
               {[SM_BATCH_SLOTS - 1] = object, [WORDS - 1] = foreign + 4},
               {0, old + 4},
               {object + 16, (uintptr_t)sm_enter_return}};
    ASSERT_OK(sm_scan_context(index, &stack.context, move_fake_roots, &(size_t){0}, &last_error));
    uint64_t moved = stack.young[SM_BATCH_SLOTS - 1];
    ck_assert(moved != object && stack.context.saved[1] == moved + 8 && stack.old[0] == moved + 16);
    sm_index_destroy(index);
    fake_code_fini(&code);
}
END_TEST

START_TEST(refuses_a_register_that_a_plain_frame_has_lost)
{
    const uint64_t plain = 0x7500000000, older = plain + 64;
    const uint8_t loses_register[] = {0x0c, SP_REGISTER,
                                      16, /* DW_CFA_def_cfa */
                                      0x05, COLUMN_REGISTER(SM_NATIVE_ARCH->ra_column),
                                      1,                         /* DW_CFA_offset_extended */
                                      0x07, COLUMN_REGISTER(1)}; /* DW_CFA_undefined */
    fake_code code = {0};
    fake_function(&code, older, 16, RECORDS(STATEPOINT(4, NO_DEOPT, IN_COLUMN(1), IN_COLUMN(1))));
    put_fde(&code.eh_frame, plain, 64, loses_register, sizeof loses_register);
    test_function function = {plain, 16U - SM_NATIVE_ARCH->call_pushes,
                              RECORDS(STATEPOINT(4, NO_DEOPT))};
    put_blob(&code.map, &(test_blob){3, 1, &function, 0, NULL});
    sm_index *index = new_index((sm_index_options){0});
    use_kernel(index, _i);
    ASSERT_OK(add_fake_code(index, &code, NULL));

    struct {
        sm_context context;
        uint64_t frames[4];
    } stack = {{(uintptr_t)&stack.context, .return_address = plain + 4},
               {0, older + 4, 0, (uintptr_t)sm_enter_return}};
    ASSERT_FAILS(sm_scan_context(index, &stack.context, NULL, NULL, &last_error),
                 SM_ERR_LOST_REGISTER, "younger frame");
    sm_index_destroy(index);
    fake_code_fini(&code);
}
END_TEST

TEST_FILE("kernels")
{
    add_for_each_kernel(tests, moves_each_root_once);
    add_for_each_kernel(tests, keeps_derived_pointers_right_after_an_error);
    add_for_each_kernel(tests, stops_at_an_address);
    add_for_each_kernel(tests, keeps_inside_the_bounds);
    add_for_each_kernel(tests, refuses_a_damaged_frame_pointer);
    add_for_each_kernel(tests, defers_derived_pointers);
    add_for_each_kernel(tests, writes_nothing_if_nothing_moves);
    add_for_each_kernel(tests, scans_many_stacks_in_one_call);
    tcase_add_test(tests, refuses_a_list_of_contexts_that_would_visit_a_stack_twice);
    tcase_add_test(tests, adding_and_removing_keep_the_cached_rules_of_foreign_frames);
    tcase_add_test(tests, an_add_inside_a_loaded_object_drops_the_cached_rules_of_foreign_frames);
    tcase_add_test(tests, a_small_module_that_comes_and_goes_seldom_rebuilds_a_large_window);
    add_for_each_kernel(tests, remembers_a_register_that_only_an_update_moves);
    add_for_each_kernel(tests, refuses_a_register_that_a_plain_frame_has_lost);
}
