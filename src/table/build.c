#include "table/build.h"

#include "base/hash.h"
#include "os/memory.h"
#include "table/layout.h"
#include "table/rules.h"

/* In tenths of an entry for each bucket. Then about one entry in twelve is not in its own. */
#define DENSE_LOAD 65
#define FULLEST_LOAD 73
#define MULTIPLIERS_TO_TRY 8
#define PREFETCH_DISTANCE 16

static uint32_t buckets_at_load(size_t entries, size_t load)
{
    return (uint32_t)(entries * 10 / load + 1);
}

uint32_t sm_buckets_for_scans(size_t entries)
{
    if (entries > SM_MOST_SPARSE_ENTRIES)
        return buckets_at_load(entries, DENSE_LOAD);
    uint32_t buckets = 1;
    while (buckets < entries)
        buckets *= 2;
    return buckets;
}

size_t sm_fill_buckets(sm_table_view *view, const sm_entry *entries, size_t count)
{
    for (int tries = 1;; tries++) {
        size_t passed = 0, i = 0;
        memset(view->slots, 0, sm_table_slot_count(view) * sizeof *view->slots);
        for (; i < count && (tries == MULTIPLIERS_TO_TRY || !sm_is_heaped(passed, count)); i++) {
            uint32_t later = sm_entry_key(entries[sm_min(i + PREFETCH_DISTANCE, count - 1)]);
            __builtin_prefetch(&view->slots[sm_table_slot_for(view, later)]);
            passed += sm_table_insert(view, entries[i]).buckets_passed;
        }
        if (i == count)
            return passed;
        view->multiplier = (uint32_t)sm_hash_word(0, view->multiplier) | 1;
    }
}

static sm_status count_layouts(const sm_table_draft *draft, uint32_t *count, sm_error *err)
{
    sm_pool seen = {0};
    uint32_t recent[1024] = {0}; /* Saves most trips to the pool. */
    bool fits = true;
    for (size_t i = 0; fits && i < draft->entries.count; i++) {
        sm_entry entry = draft->entries.items[i];
        uint32_t layout = sm_entry_layout(entry);
        uint32_t *known = &recent[layout * SM_FIRST_MULTIPLIER >> 22];
        bool is_stored =
            sm_entry_kind_of(entry) == SM_PACKED || sm_entry_kind_of(entry) == SM_GENERAL;
        if (is_stored || *known == layout)
            continue;
        *known = layout;
        fits = sm_pool_add(&seen, &layout, sizeof layout, 1) != SIZE_MAX;
    }
    *count = (uint32_t)(seen.count + draft->encoder.layouts.count);
    sm_pool_fini(&seen);
    return fits ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static sm_status place_arrays(sm_table *table, const sm_table_view *view, sm_error *err)
{
    uint32_t *starts = (uint32_t *)sm_table_array_starts(table);
    uint64_t words = 0;
    for (size_t slot = 0; slot < sm_table_slot_count(view); slot++) {
        if (slot % SM_SLOTS_AN_ARRAY_START == 0)
            *starts++ = (uint32_t)words;
        words += sm_layout_array_words(view->layouts, sm_load_entry(&view->slots[slot]));
    }
    table->root_array_words = (uint32_t)words;
    if (words > UINT32_MAX)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "2 GB of code have over 2^31 roots");
    return SM_OK;
}

/* Takes buckets away until the block is small enough, if that can be done. */
static void shrink(sm_table *header, size_t wanted_size)
{
    size_t size = sm_table_sections_of(header).end;
    size_t spare = header->bucket_count - buckets_at_load(header->safepoint_count, FULLEST_LOAD);
    if (size > wanted_size && size - wanted_size <= spare * SM_CACHE_LINE)
        header->bucket_count -= (uint32_t)((size - wanted_size - 1) / SM_CACHE_LINE + 1);
}

/* The parts of a block that are written before its size is known. */
typedef struct packed_parts {
    sm_output rules, sites;
} packed_parts;

static sm_status describe(sm_table_draft *draft, packed_parts *packed, sm_table *header,
                          sm_error *err)
{
    const sm_entry *entries = draft->entries.items;
    const sm_pool *rules = &draft->encoder.rules;
    size_t count = draft->entries.count;
    sm_pack_rules((const sm_call_rule *)rules->bytes.items, rules->count, &packed->rules);
    uint64_t site_words = sm_site_draft_write(&draft->sites, &packed->sites);
    SM_TRY(sm_output_status(&packed->rules, err));
    SM_TRY(sm_output_status(&packed->sites, err));
    if (site_words > UINT32_MAX || packed->sites.count > UINT32_MAX)
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "2 GB of code have over 2^31 deopt values, or 4 GB of sites");
    *header = (sm_table){
        .safepoint_count = (uint32_t)count,
        .first_key = count ? sm_entry_key(entries[0]) : 0,
        .last_key = count ? sm_entry_key(entries[count - 1]) : 0,
        .bucket_count = buckets_at_load(count, DENSE_LOAD),
        .multiplier = SM_FIRST_MULTIPLIER,
        .rule_count = (uint32_t)rules->count,
        .rules_size = (uint32_t)packed->rules.count,
        .layouts_size = (uint32_t)draft->encoder.layouts.bytes.count,
        .function_count = (uint32_t)draft->functions.count,
        .functions_size =
            (uint32_t)sm_key_set_write(draft->functions.items, draft->functions.count, NULL),
        .site_count = (uint32_t)draft->sites.sites.count,
        .sites_size = (uint32_t)packed->sites.count,
        .site_array_words = (uint32_t)site_words,
    };
    return count_layouts(draft, &header->layout_count, err);
}

/* Zeroes what is left of the section. */
static void fill_section(uint8_t *start, const uint8_t *end, const void *bytes, size_t size)
{
    if (size)
        memcpy(start, bytes, size);
    memset(start + size, 0, (size_t)(end - start) - size);
}

static sm_status fill_block(const sm_table_draft *draft, const packed_parts *packed,
                            sm_table *table, sm_error *err)
{
    uint8_t *block = (uint8_t *)table;
    sm_table_sections at = sm_table_sections_of(table);
    fill_section(block + at.rules, block + at.buckets, packed->rules.items, table->rules_size);
    fill_section(block + at.layouts, block + at.sites, draft->encoder.layouts.bytes.items,
                 table->layouts_size);
    sm_key_set_write(draft->functions.items, draft->functions.count, block + at.functions);
    fill_section(block + at.sites, block + at.end, packed->sites.items, table->sites_size);

    sm_table_view view = sm_table_view_at(table, 0);
    sm_fill_buckets(&view, draft->entries.items, draft->entries.count);
    table->multiplier = view.multiplier;
    return place_arrays(table, &view, err);
}

sm_status sm_table_build(sm_table_draft *draft, size_t wanted_size, sm_table **table, sm_error *err)
{
    packed_parts packed = {0};
    sm_table header;
    *table = NULL;
    sm_status status = describe(draft, &packed, &header, err);
    if (status == SM_OK) {
        shrink(&header, wanted_size);
        *table = sm_allocate_for_scans(sm_table_sections_of(&header).end);
        status = *table ? SM_OK : SM_OUT_OF_MEMORY(err);
    }
    if (status == SM_OK) {
        **table = header;
        status = fill_block(draft, &packed, *table, err);
    }
    free(packed.rules.items);
    free(packed.sites.items);
    return status;
}

size_t sm_table_share(const sm_table *table)
{
    size_t bucket = SM_CACHE_LINE + sizeof(uint32_t) * SM_BUCKET_SLOTS / SM_SLOTS_AN_ARRAY_START;
    return table->safepoint_count * bucket * 10 / DENSE_LOAD + 1 + table->rules_size +
           table->layouts_size + table->functions_size + table->sites_size;
}

void sm_table_draft_fini(sm_table_draft *draft)
{
    sm_encoder_fini(&draft->encoder);
    sm_site_draft_fini(&draft->sites);
    free(draft->entries.items);
    free(draft->functions.items);
}
