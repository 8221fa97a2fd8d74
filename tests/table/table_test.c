#include "arch/native.h"
#include "os/memory.h"
#include "support/testing.h"
#include "table/build.h"
#include "table/rules.h"

#define KEYS 3000

static sm_entry entry_for(uint32_t key)
{
    return (uint64_t)sm_layout_in_entry(SM_BY_SP, 0, 17, key & 0xffff) << 32 | key;
}

static sm_table *build(const uint32_t *keys, size_t count, size_t wanted_size)
{
    sm_table_draft draft = {0};
    sm_call_rule call = {.rule = {.cfa_column = SM_NATIVE_SP_COLUMN, .ra_offset = -8}};
    uint32_t number;
    ck_assert(sm_encode_rule(&draft.encoder, &call, &number, NULL) == SM_OK);
    draft.entries.items = calloc(count, sizeof(sm_entry));
    for (size_t i = 0; i < count; i++)
        draft.entries.items[draft.entries.count++] = entry_for(keys[i]);
    sm_table *table;
    ck_assert(sm_table_build(&draft, wanted_size, &table, NULL) == SM_OK);
    sm_table_draft_fini(&draft);
    return table;
}

static sm_status check(const sm_table *table, size_t size)
{
    return sm_table_check(table, size, SM_NATIVE_ARCH, NULL);
}

static size_t size_of(const sm_table *table)
{
    return sm_table_sections_of(table).end;
}

static void expect_spread(const uint32_t *keys, size_t count)
{
    sm_table *table = build(keys, count, SIZE_MAX);
    EXPECT(check(table, size_of(table)) == SM_OK);
    sm_table_view view = sm_table_view_at(table, 0);
    size_t away = 0;
    for (size_t i = 0; i < count; i++) {
        EXPECT(sm_table_find_key(&view, keys[i]) == entry_for(keys[i]));
        size_t own = sm_table_slot_for(&view, keys[i]) / SM_BUCKET_SLOTS;
        size_t bucket = sm_table_slot_of(&view, keys[i]) / SM_BUCKET_SLOTS;
        away += (bucket + view.bucket_count - own) % view.bucket_count;
    }
    EXPECT(!sm_is_heaped(away, count));
    free(table);
}

START_TEST(agrees_with_a_model_as_entries_come_and_go)
{
    static _Atomic sm_entry slots[KEYS * 2];
    sm_table_view view = {0x7f0000000000,      slots, KEYS * 2 / SM_BUCKET_SLOTS,
                          SM_FIRST_MULTIPLIER, NULL,  NULL};
    sm_fill_buckets(&view, NULL, 0);
    bool present[KEYS] = {0};
    uint64_t seed = _i;
    for (int round = 0; round < 60000; round++) {
        size_t index = random_below(&seed, KEYS);
        bool wanted = random_below(&seed, 100) < (round / 15000 % 2 ? 3 : 90);
        uint32_t key = 1 + (uint32_t)(index * index * 2);
        if (wanted && !present[index])
            sm_table_insert(&view, entry_for(key));
        else if (!wanted && present[index])
            sm_table_erase(&view, key);
        present[index] = wanted;

        index = random_below(&seed, KEYS);
        key = 1 + (uint32_t)(index * index * 2);
        uint64_t address = view.base + key;
        EXPECT(sm_table_find(&view, (sm_return_address){address}) ==
               (present[index] ? entry_for(key) : 0));
        EXPECT(!sm_table_find(&view, (sm_return_address){address + 1}));
        EXPECT(!sm_table_find(&view, (sm_return_address){address + SM_BIT(32)}));
        EXPECT(!sm_table_find(&view, (sm_return_address){address - SM_BIT(32)}));
    }
    ck_assert(!sm_table_find(&view, (sm_return_address){view.base}));
}
END_TEST

/* Copies of one function lie at a fixed stride, and every multiplier heaps some strides. */
START_TEST(spreads_addresses_at_any_stride)
{
    static uint32_t keys[8000];
    for (uint32_t stride = 16 + _i * 16; stride <= 65536; stride += 16 * 67) {
        for (uint32_t i = 0; i < SM_COUNT(keys); i++)
            keys[i] = i * stride + 5;
        expect_spread(keys, SM_COUNT(keys));
    }
}
END_TEST

static int by_value(const void *left, const void *right)
{
    return *(const uint32_t *)left < *(const uint32_t *)right ? -1 : 1;
}

START_TEST(gives_up_a_multiplier_that_heaps_its_addresses)
{
    uint32_t inverse = SM_FIRST_MULTIPLIER, keys[KEYS];
    for (int i = 0; i < 5; i++)
        inverse *= 2 - SM_FIRST_MULTIPLIER * inverse;
    for (uint32_t i = 1, count = 0; count < KEYS; i++) {
        if (i * inverse < SM_TABLE_SPAN)
            keys[count++] = i * inverse;
    }
    qsort(keys, KEYS, sizeof *keys, by_value);
    expect_spread(keys, KEYS);
}
END_TEST

START_TEST(a_table_means_the_same_at_any_address)
{
    const uint32_t keys[] = {1, 77, 4096, SM_TABLE_SPAN};
    sm_table *table = build(keys, SM_COUNT(keys), SIZE_MAX);
    sm_table *again = build(keys, SM_COUNT(keys), SIZE_MAX);
    size_t size = size_of(table);
    ck_assert(size_of(again) == size && !memcmp(table, again, size));
    memset(table, 0xff, size);
    free(table);

    sm_table_view view = sm_table_view_at(again, 0x123456789000);
    for (size_t i = 0; i < SM_COUNT(keys); i++)
        EXPECT(sm_table_find(&view, (sm_return_address){view.base + keys[i]}) ==
               entry_for(keys[i]));
    free(again);
}
END_TEST

START_TEST(fills_its_buckets_more_to_fit_a_size)
{
    static uint32_t keys[KEYS];
    for (uint32_t i = 0; i < KEYS; i++)
        keys[i] = 1 + i * i;
    sm_table *usual = build(keys, KEYS, SIZE_MAX);
    size_t size = size_of(usual);
    sm_table *full = build(keys, KEYS, size - KEYS), *unfit = build(keys, KEYS, size / 2);
    ck_assert(size_of(full) <= size - KEYS && check(full, size_of(full)) == SM_OK);
    ck_assert_uint_eq(size_of(unfit), size);
    free(usual);
    free(full);
    free(unfit);
}
END_TEST

START_TEST(the_check_finds_damage)
{
    const uint32_t keys[] = {1, 77, 4096};
    sm_table *table = build(keys, SM_COUNT(keys), SIZE_MAX);
    size_t size = size_of(table);
    ck_assert(check(table, size) == SM_OK && check(table, size - 1) != SM_OK);

    sm_table_view view = sm_table_view_at(table, 0);
    _Atomic sm_entry *slot = &view.slots[sm_table_slot_of(&view, 77)];
    const uint32_t bad_layouts[] = {
        sm_layout_in_entry(SM_BY_SP, 1, 17, 1), /* No such rule. */
        sm_layout_in_entry(SM_BY_SP, 0, 0, 0),  /* A scan would never leave it. */
        sm_layout_at(SM_PACKED, 4096),
        sm_layout_at(SM_GENERAL, 4096),
    };
    for (size_t i = 0; i < SM_COUNT(bad_layouts); i++) {
        *slot = (uint64_t)bad_layouts[i] << 32 | 77;
        EXPECT(check(table, size) != SM_OK);
    }
    *slot = 0;
    ck_assert(check(table, size) != SM_OK);
    free(table);
}
END_TEST

/* Each entry takes 8 bytes, and all name one layout of 4,096 roots. */
START_TEST(the_check_refuses_too_many_roots_for_its_size)
{
    sm_table_draft draft = {0};
    sm_call_rule call = {.rule = {.cfa_column = SM_NATIVE_SP_COLUMN, .ra_offset = -8}};
    sm_general_layout *general = calloc(1, sizeof *general + 4096 * sizeof *general->roots);
    *general = (sm_general_layout){.frame_size = 4098 * SM_WORD, .base_count = 4096};
    for (int32_t i = 0; i < 4096; i++)
        general->roots[i] =
            (sm_general_root){i * SM_WORD, 0, SP_REGISTER, SM_LOCATION_INDIRECT, SM_WORD};
    uint32_t layout;
    ck_assert(sm_encode_rule(&draft.encoder, &call, &general->rule, NULL) == SM_OK);
    ck_assert(sm_encode_general(&draft.encoder, SM_NATIVE_ARCH, general, &layout, NULL) == SM_OK);
    for (uint64_t key = 1; key <= (_i ? 1000 : 100); key++)
        ck_assert(SM_APPEND(&draft.entries, (uint64_t)layout << 32 | key));
    sm_table *table;
    ck_assert(sm_table_build(&draft, SIZE_MAX, &table, NULL) == SM_OK);
    ck_assert_int_eq(check(table, size_of(table)), _i ? SM_ERR_LIMIT : SM_OK);
    free(table);
    free(general);
    sm_table_draft_fini(&draft);
}
END_TEST

START_TEST(packed_rules_must_fill_their_bytes_exactly)
{
    /* Flags, convention, CFA column and offset, return address offset, lost, saved, and where. */
    const uint8_t packed[] = {0, 0, 1, 16, 0x78, 0, 1, 0x70, /* One too many. */ 0};
    for (size_t size = 0; size <= sizeof packed; size++) {
        sm_call_rule *rules;
        sm_status status = sm_unpack_rules((sm_bytes){packed, size}, 1, &rules, &last_error);
        if (size == sizeof packed - 1)
            ck_assert(status == SM_OK && rules->rule.saved_at[0] == -16);
        else
            ASSERT_FAILS(status, SM_ERR_MALFORMED, "rules cannot be read");
        sm_free_for_scans(rules);
    }
}
END_TEST

START_TEST(a_key_set_knows_its_intervals)
{
    uint32_t keys[1000], key = 0;
    uint64_t seed = 1;
    for (size_t i = 0; i < SM_COUNT(keys); i++)
        keys[i] = key += 2 + random_below(&seed, i % 7 ? 100 : 1000000);
    size_t size = sm_key_set_write(keys, SM_COUNT(keys), NULL);
    uint8_t *bytes = malloc(size);
    sm_key_set_write(keys, SM_COUNT(keys), bytes);
    sm_key_set set = {bytes, size, SM_COUNT(keys)};
    ck_assert(sm_key_set_is_whole(set));

    for (size_t i = 0; i < SM_COUNT(keys); i++) {
        EXPECT(sm_key_set_meets(set, keys[i] - 1, keys[i]));
        EXPECT(!sm_key_set_meets(set, i ? keys[i - 1] : 0, keys[i] - 1));
    }
    ck_assert(!sm_key_set_meets(set, key, UINT64_MAX));
    free(bytes);
}
END_TEST

TEST_FILE("table")
{
    tcase_add_loop_test(tests, agrees_with_a_model_as_entries_come_and_go, 0, 3);
    tcase_add_loop_test(tests, spreads_addresses_at_any_stride, 0, 2);
    tcase_add_test(tests, gives_up_a_multiplier_that_heaps_its_addresses);
    tcase_add_test(tests, a_table_means_the_same_at_any_address);
    tcase_add_test(tests, fills_its_buckets_more_to_fit_a_size);
    tcase_add_test(tests, the_check_finds_damage);
    tcase_add_loop_test(tests, the_check_refuses_too_many_roots_for_its_size, 0, 2);
    tcase_add_test(tests, packed_rules_must_fill_their_bytes_exactly);
    tcase_add_test(tests, a_key_set_knows_its_intervals);
}
