#include "table/build.h"

#include "base/hash.h"
#include "os/memory.h"
#include "table/layout.h"

/* In tenths of an entry for each bucket. Then about one entry in twelve is not in its own. */
#define DENSE_LOAD 65
#define MULTIPLIERS_TO_TRY 8
#define PREFETCH_DISTANCE 16

uint32_t sm_buckets_for(size_t entries, bool may_be_sparse)
{
    if (!may_be_sparse || entries > SM_MOST_SPARSE_ENTRIES)
        return (uint32_t)(entries * 10 / DENSE_LOAD + 1);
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

static sm_status place_arrays(const sm_table_view *view, uint32_t *starts, sm_error *err)
{
    uint64_t words = 0;
    for (size_t slot = 0; slot < sm_table_slot_count(view); slot++) {
        if (slot % SM_BUCKET_SLOTS == 0)
            *starts++ = (uint32_t)words;
        words += sm_layout_array_words(view->layouts, sm_load_entry(&view->slots[slot]));
    }
    *starts = (uint32_t)words;
    if (words > UINT32_MAX)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "2 GB of code have over 2^31 roots");
    return SM_OK;
}

static void copy_pool(uint8_t *to, const sm_pool *pool)
{
    if (pool->bytes.count)
        memcpy(to, pool->bytes.items, pool->bytes.count);
}

sm_status sm_table_build(const sm_table_draft *draft, bool may_be_sparse, sm_table **table,
                         sm_error *err)
{
    const sm_entry *entries = draft->entries.items;
    size_t count = draft->entries.count;
    sm_table header = {
        .safepoint_count = (uint32_t)count,
        .first_key = count ? sm_entry_key(entries[0]) : 0,
        .last_key = count ? sm_entry_key(entries[count - 1]) : 0,
        .bucket_count = sm_buckets_for(count, may_be_sparse),
        .multiplier = SM_FIRST_MULTIPLIER,
        .rule_count = (uint32_t)draft->encoder.rules.count,
        .layouts_size = (uint32_t)draft->encoder.layouts.bytes.count,
        .function_count = (uint32_t)draft->functions.count,
        .functions_size =
            (uint32_t)sm_key_set_write(draft->functions.items, draft->functions.count, NULL),
    };
    SM_TRY(count_layouts(draft, &header.layout_count, err));
    sm_table_sections at = sm_table_sections_of(&header);
    uint8_t *block = sm_allocate_for_scans(at.end);
    if (!block)
        return SM_OUT_OF_MEMORY(err);

    memset(block, 0, at.buckets);
    memcpy(block, &header, offsetof(sm_table, functions_size) + sizeof header.functions_size);
    memset(block + at.layouts, 0, at.functions - at.layouts);
    copy_pool(block + at.rules, &draft->encoder.rules);
    copy_pool(block + at.layouts, &draft->encoder.layouts);
    sm_key_set_write(draft->functions.items, draft->functions.count, block + at.functions);

    *table = (sm_table *)block;
    sm_table_view view = sm_table_view_at(*table, 0);
    sm_fill_buckets(&view, entries, count);
    (*table)->multiplier = view.multiplier;
    return place_arrays(&view, (uint32_t *)(block + at.array_starts), err);
}

void sm_table_draft_fini(sm_table_draft *draft)
{
    sm_encoder_fini(&draft->encoder);
    free(draft->entries.items);
    free(draft->functions.items);
}
