#include "table/table.h"

#include "table/rules.h"

sm_table_sections sm_table_sections_of(const sm_table *table)
{
    size_t slots = (size_t)table->bucket_count * SM_BUCKET_SLOTS;
    size_t starts = (slots + SM_SLOTS_AN_ARRAY_START - 1) / SM_SLOTS_AN_ARRAY_START;
    sm_table_sections at = {.rules = sizeof *table};
    at.buckets = sm_align_up(at.rules + table->rules_size, SM_CACHE_LINE);
    at.array_starts = at.buckets + slots * sizeof(sm_entry);
    at.layouts = at.array_starts + starts * sizeof(uint32_t);
    at.functions = sm_align_up(at.layouts + table->layouts_size + SM_LAYOUTS_SLACK, 4);
    at.sites = sm_align_up(at.functions + table->functions_size, 4);
    at.end = at.sites + table->sites_size;
    return at;
}

sm_table_view sm_table_view_at(const sm_table *table, uint64_t base)
{
    sm_table_sections at = sm_table_sections_of(table);
    uint8_t *block = (uint8_t *)table;
    return (sm_table_view){base,
                           (_Atomic sm_entry *)(block + at.buckets),
                           table->bucket_count,
                           table->multiplier,
                           NULL,
                           block + at.layouts};
}

sm_status sm_table_unpack_rules(const sm_table *table, sm_call_rule **rules, sm_error *err)
{
    sm_bytes packed = {(const uint8_t *)(table + 1), table->rules_size};
    return sm_unpack_rules(packed, table->rule_count, rules, err);
}

sm_site_list sm_table_sites(const sm_table *table)
{
    const uint8_t *bytes = (const uint8_t *)table + sm_table_sections_of(table).sites;
    return (sm_site_list){bytes, table->sites_size, table->site_count};
}

sm_key_set sm_table_functions(const sm_table *table)
{
    const uint8_t *bytes = (const uint8_t *)table + sm_table_sections_of(table).functions;
    return (sm_key_set){bytes, table->functions_size, table->function_count};
}

const uint32_t *sm_table_array_starts(const sm_table *table)
{
    return (const uint32_t *)((const uint8_t *)table + sm_table_sections_of(table).array_starts);
}

sm_entry sm_table_find(const sm_table_view *view, sm_return_address address)
{
    return sm_table_find_key(view, address.value - view->base);
}

size_t sm_table_slot_of(const sm_table_view *view, uint32_t key)
{
    size_t slot = sm_table_slot_for(view, key) & ~(size_t)(SM_BUCKET_SLOTS - 1);
    while (sm_entry_key(sm_load_entry(&view->slots[slot])) != key)
        slot = slot + 1 == sm_table_slot_count(view) ? 0 : slot + 1;
    return slot;
}

sm_insertion sm_table_insert(const sm_table_view *view, sm_entry entry)
{
    size_t own = sm_table_slot_for(view, sm_entry_key(entry));
    size_t first = own & ~(size_t)(SM_BUCKET_SLOTS - 1);
    for (size_t passed = 0;; passed++) {
        unsigned free_slots = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < SM_BUCKET_SLOTS; i++)
            free_slots |= (unsigned)!sm_entry_key(sm_load_entry(&view->slots[first + i])) << i;
        if (free_slots) {
            /* The first free slot from its own on, round the bucket. */
            unsigned from_own =
                (free_slots | free_slots << SM_BUCKET_SLOTS) >> own % SM_BUCKET_SLOTS;
            _Atomic sm_entry *slot =
                &view->slots[first + (own + (size_t)__builtin_ctz(from_own)) % SM_BUCKET_SLOTS];
            sm_insertion done = {passed, sm_load_entry(slot) == SM_TOMBSTONE};
            atomic_store_explicit(slot, entry, memory_order_release);
            return done;
        }
        first += SM_BUCKET_SLOTS;
        first = first == sm_table_slot_count(view) ? 0 : first;
    }
}

bool sm_table_erase(const sm_table_view *view, uint32_t key)
{
    size_t slot = sm_table_slot_of(view, key);
    size_t first = slot & ~(size_t)(SM_BUCKET_SLOTS - 1);
    bool is_full = true;
    for (size_t i = 0; i < SM_BUCKET_SLOTS; i++)
        is_full &= sm_load_entry(&view->slots[first + i]) != 0;
    atomic_store_explicit(&view->slots[slot], is_full ? SM_TOMBSTONE : 0, memory_order_release);
    return is_full;
}
