#include "index/window.h"

#include "table/build.h"

#define REMEMBERED_RULES 256
#define SMALLEST_WORTH_TRIMMING 256
#define ENTRIES_A_SPARE_LAYOUT 64
#define ENTRIES_A_SPARE_RULE 512
/* An entry whose rule gets too high a number here becomes a packed layout of at most this size. */
#define LARGEST_UNPACKED_ENTRY (sizeof(sm_packed_layout) + SM_MASK_WORDS)

typedef struct sm_window {
    sm_scan_table *table;
    sm_encoder encoder;
    size_t used, capacity; /* Slots that are not empty, tombstones too; and the most allowed. */
    size_t planned;        /* The entries that it was built for, or the most that it has held. */
    size_t buckets_passed, insertions;
    struct sm_window *next_to_trim, **trim_link;
} sm_window;

/* What adding a table can take, at most. */
typedef struct demand {
    size_t entries, rules, layouts, layouts_size;
} demand;

static demand demand_of(const sm_table *table, size_t rules_there)
{
    demand most = {table->safepoint_count, table->rule_count,
                   sm_min(table->layout_count, table->layouts_size / sizeof(sm_packed_layout)),
                   table->layouts_size};
    if (rules_there + table->rule_count > SM_ENTRY_RULES) {
        most.layouts = table->layout_count;
        most.layouts_size += table->layout_count * LARGEST_UNPACKED_ENTRY;
    }
    /* A pool wants room for a string even if it has that one already. */
    most.rules++;
    most.layouts++;
    most.layouts_size +=
        most.layouts * SM_LAYOUT_ALIGNMENT + sizeof(sm_packed_buffer) + SM_LAYOUTS_SLACK;
    return most;
}

static bool has_room(const sm_window *window, demand more)
{
    const sm_encoder *encoder = &window->encoder;
    return window->used + more.entries <= window->capacity &&
           !sm_is_heaped(window->buckets_passed, window->insertions) &&
           sm_pool_has_room(&encoder->rules, more.rules, more.rules * sizeof(sm_call_rule)) &&
           sm_pool_has_room(&encoder->layouts, more.layouts, more.layouts_size);
}

/* Moves entries from one table's numbering of rules and layouts to a window's. */
typedef struct translator {
    const sm_table_view *from;
    sm_encoder *to;
    uint32_t rules_plus_one[REMEMBERED_RULES];
    sm_status status;
} translator;

/* What cannot be translated becomes a general entry, which sends the kernel to the walker. */
static sm_entry translate(translator *self, sm_entry entry)
{
    if (sm_entry_kind_of(entry) == SM_GENERAL)
        return sm_entry_key(entry);
    sm_packed_buffer buffer;
    sm_decode_to_packed(self->from, entry, &buffer);
    uint32_t old = buffer.packed.rule, layout = 0;
    uint32_t rule = (old < REMEMBERED_RULES ? self->rules_plus_one[old] : 0) - 1;
    sm_status status =
        rule == UINT32_MAX ? sm_encode_rule(self->to, &self->from->rules[old], &rule, NULL) : SM_OK;
    if (status == SM_OK && rule <= UINT16_MAX) {
        if (old < REMEMBERED_RULES)
            self->rules_plus_one[old] = rule + 1;
        buffer.packed.rule = (uint16_t)rule;
        status = sm_encode_packed(self->to, &buffer.packed, &layout, NULL);
    }
    self->status = status == SM_ERR_MEMORY ? status : self->status;
    return (sm_entry)layout << 32 | sm_entry_key(entry);
}

static void stop_trimming(sm_window *window)
{
    if (!window->trim_link)
        return;
    *window->trim_link = window->next_to_trim;
    if (window->next_to_trim)
        window->next_to_trim->trim_link = window->trim_link;
    window->trim_link = NULL;
}

static void destroy_window(sm_retiree *retiree)
{
    sm_scan_table *table = SM_CONTAINER(retiree, sm_scan_table, retiree);
    sm_encoder_fini(&table->window->encoder);
    free(table->window);
    sm_free_for_scans(table->view.slots);
    sm_scan_table_destroy(retiree);
}

static void cover_key(sm_scan_table *table, uint32_t key)
{
    if (!table->last_key || key < table->first_key)
        table->first_key = key;
    if (key > table->last_key)
        table->last_key = key;
}

/* Lists the old window's entries, if there is one, in the terms of the new one. */
static bool take_entries(sm_window *window, const sm_scan_table *old, sm_entry **entries)
{
    *entries = old && old->count ? calloc(old->count, sizeof **entries) : NULL;
    if (!*entries)
        return !old || !old->count;
    translator moving = {.from = &old->view, .to = &window->encoder};
    for (size_t slot = 0, count = 0; slot < sm_table_slot_count(&old->view); slot++) {
        sm_entry entry = sm_load_entry(&old->view.slots[slot]);
        if (sm_entry_key(entry))
            (*entries)[count++] = translate(&moving, entry);
    }
    return moving.status == SM_OK;
}

/*
 * A rebuild costs in proportion to the entries, so the spare room for rules and layouts must grow
 * with those too. A window that is rebuilt also gets room for the same module again.
 */
static bool reserve(sm_encoder *encoder, const sm_table *coming, size_t entries)
{
    demand more = demand_of(coming, encoder->rules.count);
    size_t times = entries ? 2 : 1, spare_layouts = entries / ENTRIES_A_SPARE_LAYOUT;
    size_t rules = times * more.rules + encoder->rules.count / 2 + entries / ENTRIES_A_SPARE_RULE;
    return sm_pool_reserve(&encoder->rules, rules, rules * sizeof(sm_call_rule)) &&
           sm_pool_reserve(&encoder->layouts,
                           times * more.layouts + encoder->layouts.count / 2 + spare_layouts,
                           times * more.layouts_size + encoder->layouts.bytes.count / 2 +
                               spare_layouts * LARGEST_UNPACKED_ENTRY);
}

static sm_scan_table *lay_out(sm_window *window, uint64_t base, const sm_entry *entries,
                              size_t count)
{
    bool is_sparse = window->planned <= SM_MOST_SPARSE_ENTRIES;
    sm_table_view view = {base,
                          NULL,
                          sm_buckets_for_scans(window->planned),
                          SM_FIRST_MULTIPLIER,
                          (const sm_call_rule *)window->encoder.rules.bytes.items,
                          window->encoder.layouts.bytes.items};
    size_t size = sm_table_slot_count(&view) * sizeof(sm_entry);
    if (!(view.slots = sm_allocate_for_scans(size)))
        return NULL;
    sm_fill_buckets(&view, entries, count);
    sm_scan_table *table = sm_scan_table_create(view, is_sparse);
    if (!table) {
        sm_free_for_scans(view.slots);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        cover_key(table, sm_entry_key(entries[i]));
    window->table = table;
    window->capacity = (size_t)view.bucket_count * (is_sparse ? 2 : SM_BUCKET_SLOTS - 1);
    window->used = window->insertions = table->count = count;
    table->window = window;
    table->retiree.destroy = destroy_window;
    table->retiree.bytes += sizeof *window + size + sm_pool_bytes(&window->encoder.rules) +
                            sm_pool_bytes(&window->encoder.layouts);
    return table;
}

/* One large module gets an exact fit, and many small ones get room to grow. */
static bool rebuild(sm_scan_tables *tables, sm_epoch *epoch, uint64_t base, sm_scan_table *old,
                    const sm_table *coming)
{
    sm_window *window = calloc(1, sizeof *window);
    if (!window)
        return false;
    size_t count = old ? old->count : 0;
    window->planned = count + sm_max(coming->safepoint_count, count / 2);
    sm_entry *entries;
    sm_scan_table *table = NULL;
    if (take_entries(window, old, &entries) && reserve(&window->encoder, coming, count))
        table = lay_out(window, base, entries, count);
    free(entries);
    if (!table) {
        sm_encoder_fini(&window->encoder);
        free(window);
        return false;
    }
    if (old)
        stop_trimming(old->window);
    sm_scan_table_publish(tables, epoch, table, old);
    return true;
}

static sm_scan_table *window_for(sm_scan_tables *tables, const sm_part *part)
{
    return sm_window_at(tables, (sm_return_address){part->view.base + 1});
}

/* Puts a window that is empty or far too large on the list to trim. */
static void consider_trimming(sm_scan_tables *tables, sm_window *window)
{
    size_t count = window->table->count;
    if (window->trim_link ||
        (count && (4 * count >= window->planned || window->planned < SMALLEST_WORTH_TRIMMING)))
        return;
    window->trim_link = &tables->to_trim;
    window->next_to_trim = tables->to_trim;
    if (window->next_to_trim)
        window->next_to_trim->trim_link = &window->next_to_trim;
    tables->to_trim = window;
}

sm_status sm_windows_make_room(sm_scan_tables *tables, sm_epoch *epoch, const sm_safepoints *added,
                               sm_error *err)
{
    for (size_t i = 0; i < added->part_count; i++) {
        const sm_part *part = &added->parts[i];
        sm_scan_table *table = window_for(tables, part);
        if (!part->table->safepoint_count ||
            (table &&
             has_room(table->window, demand_of(part->table, table->window->encoder.rules.count))))
            continue;
        if (!rebuild(tables, epoch, part->view.base, table, part->table))
            return SM_OUT_OF_MEMORY(err);
        /* In case the add goes no further. */
        consider_trimming(tables, window_for(tables, part)->window);
    }
    return SM_OK;
}

static void forget_cached(sm_scan_table *table, uint32_t key)
{
    if (table->cache && sm_entry_key(sm_load_entry(sm_cache_slot(table, key))) == key)
        atomic_store_explicit(sm_cache_slot(table, key), 0, memory_order_relaxed);
}

static void add_part(sm_scan_tables *tables, sm_scan_table *table, const sm_part *part)
{
    sm_window *window = table->window;
    translator moving = {.from = &part->view, .to = &window->encoder};
    size_t before = table->count;
    cover_key(table, part->table->first_key);
    cover_key(table, part->table->last_key);
    for (size_t slot = 0; slot < sm_table_slot_count(&part->view); slot++) {
        sm_entry entry = sm_load_entry(&part->view.slots[slot]);
        if (!entry || (before && sm_table_find_key(&table->view, sm_entry_key(entry))))
            continue;
        sm_insertion done = sm_table_insert(&table->view, translate(&moving, entry));
        forget_cached(table, sm_entry_key(entry));
        window->used += !done.took_tombstone;
        window->buckets_passed += done.buckets_passed;
        table->count++;
    }
    window->insertions += table->count - before;
    window->planned = sm_max(window->planned, table->count);
    tables->count += table->count - before;
    stop_trimming(window);
    sm_scan_table_offer_as_main(tables, table);
}

void sm_windows_add(sm_scan_tables *tables, const sm_safepoints *added)
{
    for (size_t i = 0; i < added->part_count; i++) {
        if (added->parts[i].table->safepoint_count)
            add_part(tables, window_for(tables, &added->parts[i]), &added->parts[i]);
    }
}

static void remove_part(sm_scan_tables *tables, sm_scan_table *table, const sm_part *part,
                        sm_range_map *kept)
{
    for (size_t slot = 0; slot < sm_table_slot_count(&part->view); slot++) {
        uint32_t key = sm_entry_key(sm_load_entry(&part->view.slots[slot]));
        uint64_t address = part->view.base + key;
        if (!key || (kept && sm_range_map_overlap(kept, address - 1, address)))
            continue;
        table->window->used -= !sm_table_erase(&table->view, key);
        forget_cached(table, key);
        table->count--;
        tables->count--;
    }
}

static void drop(sm_scan_tables *tables, sm_epoch *epoch, sm_scan_table *table)
{
    stop_trimming(table->window);
    sm_scan_table_retire(tables, epoch, table);
}

void sm_windows_remove(sm_scan_tables *tables, sm_epoch *epoch, const sm_safepoints *removed,
                       sm_range_map *kept)
{
    for (size_t i = 0; i < removed->part_count; i++) {
        if (!removed->parts[i].table->safepoint_count)
            continue;
        sm_scan_table *table = window_for(tables, &removed->parts[i]);
        remove_part(tables, table, &removed->parts[i], kept);
        if (table->count)
            consider_trimming(tables, table->window);
        else
            drop(tables, epoch, table);
    }
}

void sm_windows_trim(sm_scan_tables *tables, sm_epoch *epoch)
{
    while (tables->to_trim) {
        sm_scan_table *table = tables->to_trim->table;
        if (!table->count)
            drop(tables, epoch, table);
        else if (!rebuild(tables, epoch, table->view.base, table, &(sm_table){0}))
            return;
    }
}
