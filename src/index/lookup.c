/*
 * The public calls that look things up in an index.
 *
 * They hand out arrays, which the tables do not hold, and they may neither lock nor allocate. So
 * each array has its own place in room that was reserved at registration, and is written there on
 * first use. Threads that race write the same words, and only the first write of each happens.
 */
#include "index/lookup.h"

#include "index/site_ids.h"
#include "marks/relay_pool.h"

#define LOCATION_WORDS (sizeof(sm_location) / SM_WORD)

static uint64_t *put_word(uint64_t *place, uint64_t word)
{
    uint64_t there = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    if (!there && word)
        __atomic_compare_exchange_n(place, &there, word, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return place + 1;
}

/* Its first word is never 0, and is written last. */
static uint64_t *put_location(uint64_t *place, sm_location location)
{
    uint64_t words[LOCATION_WORDS];
    memcpy(words, &location, sizeof location);
    uint64_t *end = put_word(place + 1, words[1]);
    put_word(place, words[0]);
    return end;
}

static uint64_t *put_pair(uint64_t *place, uint32_t first, uint32_t second)
{
    return put_word(place, (uint64_t)second << 32 | first);
}

static uint64_t *place_of_roots(const sm_found_safepoint *found)
{
    const sm_part *part = found->part;
    size_t slot = sm_table_slot_of(&part->view, sm_entry_key(found->entry));
    size_t word = sm_table_array_starts(part->table)[slot / SM_SLOTS_AN_ARRAY_START];
    for (size_t earlier = slot - slot % SM_SLOTS_AN_ARRAY_START; earlier < slot; earlier++)
        word +=
            sm_layout_array_words(part->view.layouts, sm_load_entry(&part->view.slots[earlier]));
    return found->module->safepoints.arrays.words + part->first_array_word + word;
}

/* Backwards, so that the very first word shows that all are there. */
static void write_roots(uint64_t *start, const sm_layout *layout)
{
    size_t count = sm_layout_location_count(layout);
    uint64_t *place = start + count * LOCATION_WORDS;
    for (size_t i = 0; i < layout->derived_count; i += 2)
        place = put_pair(place, sm_layout_base_of(layout, i),
                         i + 1 < layout->derived_count ? sm_layout_base_of(layout, i + 1) : 0);
    while (count--)
        put_location(start + count * LOCATION_WORDS, sm_layout_location(layout, count));
}

static void describe_roots(const sm_found_safepoint *found, const sm_layout *layout,
                           sm_safepoint *safepoint)
{
    uint64_t *start = place_of_roots(found);
    if (!__atomic_load_n(start, __ATOMIC_ACQUIRE))
        write_roots(start, layout);
    const sm_location *bases = (const sm_location *)start, *derived = bases + layout->base_count,
                      *objects = derived + layout->derived_count;
    safepoint->bases = layout->base_count ? bases : NULL;
    safepoint->derived = layout->derived_count ? derived : NULL;
    safepoint->objects = layout->object_count ? objects : NULL;
    safepoint->base_of_derived =
        layout->derived_count ? (const uint32_t *)(objects + layout->object_count) : NULL;
}

static uint32_t next_live_out_bits(sm_site_values *values)
{
    sm_live_out live = sm_next_site_live_out(values);
    return (uint32_t)live.size << 16 | live.reg;
}

bool sm_open_module_site(sm_site_values *values, const sm_module *module,
                         const sm_site_record *site)
{
    sm_lent_blobs lent = module->safepoints.lent;
    return (!lent.count || !site->values.size ||
            sm_module_is_open(module, module->ranges->start)) &&
           sm_open_site_values(values, lent, site);
}

static bool read_site(const sm_module *module, const sm_part *part, const sm_site_record *from,
                      sm_site *site)
{
    const sm_safepoints *all = &module->safepoints;
    uint64_t address = part->view.base + from->key;
    sm_site_values values;
    if (!sm_open_module_site(&values, module, from))
        return false;

    *site = (sm_site){
        .id = from->id,
        .address = (uintptr_t)address,
        .function = (uintptr_t)(address - from->instruction_offset),
        .stack_size = from->stack_size,
        .location_count = (uint16_t)from->location_count,
        .live_out_count = (uint16_t)from->live_out_count,
        .is_statepoint = from->is_statepoint,
    };
    if (!sm_site_array_words(from))
        return true;
    uint64_t *place = all->arrays.words + part->first_array_word + part->table->root_array_words +
                      from->array_word;
    site->locations = site->location_count ? (const sm_location *)place : NULL;
    for (uint32_t i = 0; i < site->location_count; i++)
        place = put_location(place, sm_next_site_location(&values));
    site->live_outs = site->live_out_count ? (const sm_live_out *)place : NULL;
    for (uint32_t i = 0; i < site->live_out_count; i += 2) {
        uint32_t first = next_live_out_bits(&values);
        place =
            put_pair(place, first, i + 1 < site->live_out_count ? next_live_out_bits(&values) : 0);
    }
    return true;
}

bool sm_describe_safepoint(const sm_found_safepoint *found, sm_safepoint *safepoint)
{
    sm_site site = {.id = SM_DEFAULT_STATEPOINT_ID};
    sm_site_record record;
    if (sm_sites_statepoint(found->part->sites, sm_entry_key(found->entry), &record) &&
        !read_site(found->module, found->part, &record, &site))
        return false;

    const sm_arch *arch = SM_NATIVE_ARCH;
    sm_layout layout;
    sm_layout_read(&layout, arch, &found->part->view, found->entry);
    const sm_rule *rule = &layout.call->rule;
    *safepoint = (sm_safepoint){
        .id = site.id,
        .calling_convention = layout.call->calling_convention,
        .flags = layout.call->flags & SM_STATEPOINT_FLAGS,
        .deopt = site.locations,
        .base_count = layout.base_count,
        .derived_count = layout.derived_count,
        .object_count = layout.object_count,
        .deopt_count = site.location_count,
        .cfa_register = arch->register_of[rule->cfa_column],
        .cfa_offset = sm_layout_cfa_offset(&layout),
        .return_address_offset = rule->ra_offset,
        .sp_below_cfa = layout.call->sp_from_cfa ? layout.frame_size : 0,
        .internal = rule,
    };
    if (sm_layout_location_count(&layout))
        describe_roots(found, &layout, safepoint);
    return true;
}

bool sm_index_lookup(sm_index *index, uintptr_t return_address, sm_safepoint *safepoint)
{
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    sm_found_safepoint found = {0};
    return sm_find_safepoint(&index->registry, sm_unmarked((sm_return_address){return_address}),
                             &found) &&
           sm_describe_safepoint(&found, safepoint);
}

sm_register_fate sm_safepoint_register(const sm_safepoint *safepoint, uint32_t reg, int32_t *offset)
{
    const sm_rule *rule = safepoint->internal;
    int column = sm_arch_column(SM_NATIVE_ARCH, reg);
    if (column == SM_NO_COLUMN || column >= SM_NATIVE_ARCH->preserved_count ||
        rule->lost & SM_BIT(column))
        return SM_REGISTER_LOST;
    if (!(rule->saved & SM_BIT(column)))
        return SM_REGISTER_UNTOUCHED;
    *offset = rule->saved_at[column];
    return SM_REGISTER_SAVED;
}

/* A caller's array. `count` goes on past `capacity`. */
typedef struct site_results {
    sm_site *items;
    size_t capacity;
    size_t count;
    size_t module_start; /* The first that is of the current module. */
} site_results;

static void report(site_results *results, const sm_module *module, const sm_part *part,
                   const sm_site_record *record)
{
    sm_site site;
    if ((record->is_statepoint && record->id == SM_DEFAULT_STATEPOINT_ID) ||
        !read_site(module, part, record, &site))
        return;
    /* A module's records at one address are given in order of ID. */
    size_t at = results->count++;
    for (; at > results->module_start && at <= results->capacity &&
           results->items[at - 1].address == site.address && results->items[at - 1].id > site.id;
         at--) {
        if (at < results->capacity)
            results->items[at] = results->items[at - 1];
    }
    if (at < results->capacity)
        results->items[at] = site;
}

static void find_at(const sm_module *module, uint64_t address, site_results *results)
{
    const sm_part *part = sm_safepoints_part(&module->safepoints, (sm_return_address){address});
    if (!part || !part->sites.count)
        return;
    results->module_start = results->count;
    uint64_t key = address - part->view.base;
    for (sm_site_iterator near = sm_sites_near(part->sites, key); sm_next_site_at(&near, key);)
        report(results, module, part, &near.site);
}

size_t sm_index_sites_at(sm_index *index, uintptr_t address, sm_site *sites, size_t capacity)
{
    site_results results = {sites, capacity, 0, 0};
    address = (uintptr_t)sm_unmarked((sm_return_address){address}).value;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    /* A record can stand at the very end of its function, where another may start. */
    const sm_range *before = sm_registry_range_at(&index->registry, (sm_code_address){address - 1});
    const sm_range *after = sm_registry_range_at(&index->registry, (sm_code_address){address});
    if (before)
        find_at(before->module, address, &results);
    if (after && (!before || after->module != before->module))
        find_at(after->module, address, &results);
    return results.count;
}

size_t sm_sites_in_function(const sm_module *module, sm_span function, sm_site *sites,
                            size_t capacity)
{
    site_results results = {sites, capacity, 0, 0};
    const sm_safepoints *all = &module->safepoints;
    for (const sm_part *part = all->parts; part < all->parts + all->part_count; part++) {
        uint64_t base = part->view.base;
        if (!part->sites.count || sm_span_end(function) <= base)
            continue;
        sm_site_iterator near = sm_sites_near(part->sites, sm_max(function.start, base + 1) - base);
        while (sm_next_site(&near) && base + near.site.key <= sm_span_end(function)) {
            uint64_t start = base + near.site.key - near.site.instruction_offset;
            if (!near.site.is_statepoint && sm_span_has(function, start))
                report(&results, module, part, &near.site);
        }
    }
    return results.count;
}

typedef struct id_search {
    sm_object_visitor visitor;
    sm_index *index;
    uint64_t id;
    site_results results;
} id_search;

static void find_id(id_search *search, sm_module *module)
{
    sm_safepoints *all = &module->safepoints;
    if (!all->site_count)
        return;
    search->results.module_start = search->results.count;
    for (sm_part *part = all->parts; part < all->parts + all->part_count; part++) {
        sm_id_search sites = sm_search_ids(part, search->id);
        for (sm_site_record site; sm_next_with_id(&sites, &site);)
            report(&search->results, module, part, &site);
    }
}

/* It runs inside the loader's pass only so that no other thread closes a library meanwhile. */
static bool find_id_in_loaded(sm_object_visitor *visitor, sm_loader_counts counts)
{
    (void)counts;
    id_search *search = (id_search *)visitor;
    SM_FOR_EACH (sm_module, module, &search->index->registry.loaded_modules)
        find_id(search, module);
    return false;
}

size_t sm_index_sites_with_id(sm_index *index, const sm_module *module, uint64_t id, sm_site *sites,
                              size_t capacity)
{
    id_search search = {{find_id_in_loaded, NULL}, index, id, {sites, capacity, 0, 0}};
    if (module) {
        find_id(&search, (sm_module *)module);
        return search.results.count;
    }
    SM_HOLD(&index->registry.lock);
    sm_visit_loaded_objects(&search.visitor);
    SM_FOR_EACH (sm_module, added, &index->registry.added_modules)
        find_id(&search, added);
    return search.results.count;
}
