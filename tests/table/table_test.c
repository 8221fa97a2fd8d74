#include "support/testing.h"
#include "table/address_set.h"
#include "table/table.h"

#define ZONES 3
#define KEYS 3000

/* Shape 1 + z is of zone z. Every key occurs in all zones, and one key is 0. */
static uint64_t address_of(size_t index)
{
    return (uint64_t)(index % ZONES) << 32 | index / ZONES * 4096;
}

static sm_table *make_room(sm_table *table)
{
    if (table && sm_table_suits(table, table->count + 1, ZONES + 1))
        return table;
    sm_table *resized = sm_table_resize(table, table ? table->count + 1 : 0, ZONES + 1);
    for (uint16_t zone = 0; zone < ZONES; zone++)
        resized->steps[1 + zone].zone = zone;
    sm_table_destroy(table);
    return resized;
}

static bool is_covered(const sm_table *table, uint64_t address)
{
    return (address >= table->spans[0].start && address < table->spans[0].end) ||
           (address >= table->spans[1].start && address < table->spans[1].end);
}

START_TEST(agrees_with_a_model_as_it_grows_and_shrinks)
{
    bool present[KEYS] = {0};
    uint64_t seed = _i;
    sm_table *table = make_room(NULL);
    for (int round = 0; round < 60000; round++) {
        size_t index = random_below(&seed, KEYS);
        bool wanted = random_below(&seed, 100) < (round / 15000 % 2 ? 3 : 90);
        table = make_room(table);
        if (wanted && !present[index])
            sm_table_insert(table, address_of(index), 1 + index % ZONES);
        else if (!wanted)
            sm_table_erase(table, address_of(index));
        present[index] = wanted;

        index = random_below(&seed, KEYS);
        EXPECT(sm_table_find(table, address_of(index)) ==
               (present[index] ? &table->steps[1 + index % ZONES] : NULL));
        EXPECT(!present[index] || is_covered(table, address_of(index)));
        EXPECT(!sm_table_find(table, address_of(index) + 1));
        EXPECT(!sm_table_find(table, address_of(index) | SM_BIT(48)));
    }

    for (size_t index = 0; index < KEYS; index++)
        sm_table_erase(table, address_of(index));
    ck_assert_uint_eq(table->count, 0);
    for (size_t bucket = 0; bucket < table->bucket_count; bucket++)
        EXPECT(table->passed[bucket] == 0);
    sm_table_destroy(table);
}
END_TEST

/* Copies of one function lie at a fixed stride, and any one multiplier has strides that it heaps.
 */
START_TEST(spreads_addresses_at_any_stride)
{
    const size_t count = 8000;
    for (uint64_t stride = 16 + _i * 16; stride <= 65536; stride += 16 * 67) {
        sm_table *table = NULL;
        for (size_t i = 0; i < count; i++)
            sm_table_insert(table = make_room(table), i * stride + 5, 1);
        table = make_room(table);
        EXPECT(table->passes < count);
        for (size_t i = 0; i < count; i++)
            EXPECT(sm_table_find(table, i * stride + 5) == &table->steps[1]);
        sm_table_destroy(table);
    }
}
END_TEST

START_TEST(gives_up_a_multiplier_that_heaps_its_addresses)
{
    sm_table *table = make_room(NULL);
    uint32_t first = table->hash.multiplier, inverse = first;
    for (int i = 0; i < 5; i++)
        inverse *= 2 - first * inverse;
    for (uint32_t i = 1; i <= KEYS; i++)
        sm_table_insert(table = make_room(table), (uint32_t)(i * inverse), 1);
    EXPECT(table->hash.multiplier != first && table->passes < KEYS);
    for (uint32_t i = 1; i <= KEYS; i++)
        EXPECT(sm_table_find(table, (uint32_t)(i * inverse)) == &table->steps[1]);
    sm_table_destroy(table);
}
END_TEST

START_TEST(an_address_set_knows_its_intervals)
{
    sm_entry entries[1000];
    uint64_t seed = 1;
    uint64_t address = 0x7f0000000000;
    for (size_t i = 0; i < SM_COUNT(entries); i++)
        entries[i].address = address += 2 + random_below(&seed, i % 7 ? 100 : 1000000);
    sm_address_set set;
    ck_assert(sm_address_set_init(&set, entries, SM_COUNT(entries)));

    sm_address_iterator iterator = sm_address_set_iterate(&set);
    for (size_t i = 0; i < SM_COUNT(entries); i++) {
        uint64_t at = entries[i].address;
        EXPECT(sm_address_next(&iterator) && iterator.address == at);
        EXPECT(sm_address_set_meets(&set, at - 1, at));
        EXPECT(!sm_address_set_meets(&set, i ? entries[i - 1].address : 0, at - 1));
    }
    ck_assert(!sm_address_next(&iterator) && !sm_address_set_meets(&set, address, UINT64_MAX));
    sm_address_set_fini(&set);
}
END_TEST

TEST_FILE("table")
{
    tcase_add_loop_test(tests, agrees_with_a_model_as_it_grows_and_shrinks, 0, 3);
    tcase_add_loop_test(tests, spreads_addresses_at_any_stride, 0, 2);
    tcase_add_test(tests, gives_up_a_multiplier_that_heaps_its_addresses);
    tcase_add_test(tests, an_address_set_knows_its_intervals);
}
