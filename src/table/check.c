/* A table's invariants, made runnable. Nothing here trusts the block. */
#include "format/pass_output.h"
#include "os/memory.h"
#include "table/build.h"
#include "table/layout.h"

#define REQUIRE(condition, what)                                                   \
    do {                                                                           \
        if (!(condition))                                                          \
            return SM_FAIL(err, SM_ERR_MALFORMED, 0, "a table is damaged: " what); \
    } while (0)

/* How many times worse than "heaped" a table may be. A builder tries other multipliers first. */
#define MOST_HEAPING 16

/* A few bytes can name a huge layout again and again, and checking it must stay linear. */
#define MOST_ROOTS_A_BYTE 16
#define FREE_ROOTS SM_BIT(21)

typedef struct checker {
    const sm_table *table;
    const sm_arch *arch;
    sm_table_view view;
} checker;

static sm_status check_rule(const checker *check, const sm_rule *rule, sm_error *err)
{
    const sm_arch *arch = check->arch;
    REQUIRE(rule->cfa_column == arch->sp_column || rule->cfa_column < arch->root_count,
            "a rule counts from a register that no call keeps");
    REQUIRE(!((rule->saved | rule->lost) & ~sm_arch_preserved(arch)),
            "a rule saves a register that no call keeps");
    REQUIRE(rule->cfa_offset > INT32_MIN / 2 && rule->cfa_offset < INT32_MAX / 2,
            "a rule's offset is out of range");
    return SM_OK;
}

static bool is_sound_root(const sm_general_root *root, bool is_object)
{
    if (is_object)
        return root->kind == SM_LOCATION_DIRECT && (root->size == SM_WORD || !root->size);
    return (root->size == SM_WORD || root->size == sizeof(uint32_t)) &&
           (root->kind == SM_LOCATION_INDIRECT ||
            (root->kind == SM_LOCATION_REGISTER && !root->offset));
}

static bool is_kept_by_calls(const sm_arch *arch, uint16_t reg, bool may_be_sp)
{
    int column = sm_arch_column(arch, reg);
    return column != SM_NO_COLUMN &&
           (column < arch->root_count || (column == arch->sp_column && may_be_sp));
}

static sm_status check_runs(const checker *check, const sm_general_layout *general, sm_error *err)
{
    uint64_t slots = 0;
    for (size_t i = 0; i < general->run_count; i++) {
        const sm_general_run *run = sm_general_runs(general) + i;
        slots += run->count;
        REQUIRE(is_kept_by_calls(check->arch, run->reg, true) && run->count &&
                    run->stride >= SM_WORD && slots <= SM_MOST_RUN_SLOTS &&
                    run->offset + (int64_t)run->count * run->stride <= INT32_MAX,
                "a run is impossible");
    }
    return SM_OK;
}

static sm_status check_general(const checker *check, size_t offset, sm_error *err)
{
    const sm_general_layout *general = (const void *)(check->view.layouts + offset);
    REQUIRE(offset % _Alignof(sm_general_layout) == 0 &&
                sm_fits(offset, sizeof *general, check->table->layouts_size) &&
                sm_fits(offset, sm_general_size(general), check->table->layouts_size),
            "a layout lies outside the layouts");
    REQUIRE(general->rule < check->table->rule_count, "a layout names no rule");
    size_t pointers = (size_t)general->base_count + general->derived_count;
    for (size_t i = 0; i < pointers + general->object_count; i++) {
        const sm_general_root *root = &general->roots[i];
        REQUIRE(is_kept_by_calls(check->arch, root->reg, root->kind != SM_LOCATION_REGISTER),
                "a root needs a register that no call keeps");
        REQUIRE(is_sound_root(root, i >= pointers), "a root is of no known kind");
        REQUIRE(i < general->base_count || i >= pointers ||
                    (root->base < general->base_count &&
                     (i == general->base_count || root->base >= root[-1].base)),
                "a derived pointer has no base");
    }
    return check_runs(check, general, err);
}

static sm_status check_places(const checker *check, const sm_packed_layout *packed, sm_error *err)
{
    size_t bases = (size_t)packed->register_count + packed->slot_count;
    uint32_t columns = 0;
    const uint8_t *last_base = packed->places;
    for (size_t i = 0; i < bases + 2 * (size_t)packed->derived_count; i++) {
        unsigned place = packed->places[i];
        bool in_register = place >= SM_FIRST_REGISTER_PLACE;
        columns |= in_register ? 1U << (place - SM_FIRST_REGISTER_PLACE) : 0;
        REQUIRE(i >= bases || in_register == (i < packed->register_count),
                "a layout's registers and slots are mixed");
        if (i < bases || (i - bases) % 2 == 0)
            continue;
        const uint8_t *base = memchr(packed->places, (int)place, bases);
        REQUIRE(base && base >= last_base, "a derived pointer has no base");
        last_base = base;
    }
    REQUIRE(columns == packed->root_columns && columns >> check->arch->root_count == 0 &&
                packed->register_count <= check->arch->root_count,
            "a layout's registers are not those that it lists");
    return SM_OK;
}

static sm_status check_entry(const checker *check, sm_entry entry, size_t slot, sm_error *err)
{
    const sm_table *table = check->table;
    REQUIRE(sm_entry_key(entry) >= table->first_key && sm_entry_key(entry) <= table->last_key &&
                sm_table_find_key(&check->view, sm_entry_key(entry)) == entry &&
                sm_table_slot_of(&check->view, sm_entry_key(entry)) == slot,
            "a search does not find an entry");
    size_t offset = sm_entry_offset(entry);
    if (sm_entry_kind_of(entry) == SM_GENERAL)
        return check_general(check, offset, err);
    if (sm_entry_kind_of(entry) == SM_PACKED) {
        const sm_packed_layout *stored = (const void *)(check->view.layouts + offset);
        REQUIRE(sm_fits(offset, sizeof *stored, table->layouts_size) &&
                    sm_fits(offset, sm_packed_size(stored), table->layouts_size),
                "a layout lies outside the layouts");
        REQUIRE(stored->register_count + stored->slot_count <= SM_MOST_PACKED_SLOTS &&
                    stored->derived_count <= SM_MOST_PACKED_DERIVED,
                "a packed layout has too many roots");
    }
    sm_packed_buffer buffer;
    sm_decode_to_packed(&check->view, entry, &buffer);
    const sm_packed_layout *packed = &buffer.packed;
    REQUIRE(packed->rule < table->rule_count, "a layout names no rule");
    const sm_rule *rule = &check->view.rules[packed->rule].rule;
    REQUIRE(packed->kind != SM_GENERAL && packed->kind == sm_kernel_kind(check->arch, rule) &&
                (packed->kind == SM_BY_FP || packed->words * SM_WORD + rule->ra_offset >= 0),
            "a layout does not suit its rule");
    return check_places(check, packed, err);
}

/* Searches must end, and soon, or checking that each entry is found would be quadratic. */
static sm_status check_buckets(const checker *check, sm_error *err)
{
    const sm_table_view *view = &check->view;
    size_t slot_count = sm_table_slot_count(view), entries = 0, passed = 0;
    for (size_t slot = 0; slot < slot_count; slot++) {
        sm_entry entry = sm_load_entry(&view->slots[slot]);
        size_t own = sm_table_slot_for(view, sm_entry_key(entry)) / SM_BUCKET_SLOTS;
        entries += entry != 0;
        if (entry)
            passed += (slot / SM_BUCKET_SLOTS + view->bucket_count - own) % view->bucket_count;
    }
    REQUIRE(entries == check->table->safepoint_count && entries < slot_count,
            "its entries are not as many as it says, or leave no slot empty");
    REQUIRE(!sm_is_heaped(passed / MOST_HEAPING, entries), "its entries are heaped together");
    return SM_OK;
}

static sm_status check_entries(const checker *check, sm_error *err)
{
    const uint32_t *starts = sm_table_array_starts(check->table);
    size_t words = 0, roots = 0;
    size_t most_roots = FREE_ROOTS + MOST_ROOTS_A_BYTE * sm_table_sections_of(check->table).end;
    for (size_t slot = 0; slot < sm_table_slot_count(&check->view); slot++) {
        REQUIRE(
            words <= check->table->root_array_words &&
                (slot % SM_SLOTS_AN_ARRAY_START || starts[slot / SM_SLOTS_AN_ARRAY_START] == words),
            "its arrays are misplaced");
        sm_entry entry = sm_load_entry(&check->view.slots[slot]);
        if (entry)
            SM_TRY(check_entry(check, entry, slot, err));
        words += sm_layout_array_words(check->view.layouts, entry);
        if (entry && sm_entry_kind_of(entry) == SM_GENERAL)
            roots += sm_general_size((const void *)(check->view.layouts + sm_entry_offset(entry))) /
                     sizeof(sm_general_root);
        if (roots > most_roots)
            return SM_FAIL(err, SM_ERR_LIMIT, 0,
                           "a table has over %d roots for each of its bytes, which is more than "
                           "tools will read",
                           MOST_ROOTS_A_BYTE);
    }
    REQUIRE(words == check->table->root_array_words, "its arrays are misplaced");
    return SM_OK;
}

static sm_status check_value(sm_location location, sm_error *err)
{
    REQUIRE(location.kind == SM_LOCATION_CONSTANT ||
                (location.kind >= SM_LOCATION_REGISTER && location.kind < SM_LOCATION_CONSTANT &&
                 location.value == (int32_t)location.value),
            "a site's value is of no known kind");
    return SM_OK;
}

static sm_status check_site(const checker *check, const sm_site_record *site, sm_error *err)
{
    REQUIRE(site->key - 1 < SM_TABLE_SPAN && site->instruction_offset < site->key &&
                (!site->is_statepoint ||
                 (!site->live_out_count && sm_table_find_key(&check->view, site->key))),
            "a site is at no safepoint, or outside the code");
    sm_site_values values;
    sm_open_site_values(&values, (sm_lent_blobs){0}, site);
    for (uint32_t i = 0; i < site->location_count && !values.in.overrun; i++)
        SM_TRY(check_value(sm_next_site_location(&values), err));
    for (uint32_t i = 0; i < site->live_out_count && !values.in.overrun; i++)
        sm_next_site_live_out(&values);
    while (site->is_statepoint && !values.in.overrun && sm_site_has_root_left(&values))
        SM_TRY(check_value(sm_next_site_location(&values), err));
    REQUIRE(!values.in.overrun && !sm_reader_left(&values.in), "a site's values are cut short");
    return SM_OK;
}

static sm_status check_sites(const checker *check, sm_error *err)
{
    sm_site_list list = sm_table_sites(check->table);
    size_t first = sm_site_checkpoints_for(list.count) * sizeof(sm_site_checkpoint);
    sm_site_iterator sites = {.in = sm_reader_at(list.bytes, list.size, first, false)};
    for (size_t i = 0; i < list.count; i++) {
        sm_site_iterator before = sites;
        REQUIRE(sm_next_site(&sites) && sites.site.key >= before.site.key,
                "its sites are cut short, or out of order");
        const sm_site_checkpoint *point =
            (const sm_site_checkpoint *)list.bytes + i / SM_SITES_A_CHECKPOINT;
        REQUIRE(i % SM_SITES_A_CHECKPOINT ||
                    (point->previous_key == before.site.key && point->offset == before.in.offset &&
                     point->array_word == sites.site.array_word),
                "a search does not find a site");
        SM_TRY(check_site(check, &sites.site, err));
    }
    REQUIRE(!sm_reader_left(&sites.in) &&
                sites.site.array_word + sm_site_array_words(&sites.site) ==
                    check->table->site_array_words,
            "its sites are not as many as it says");
    return SM_OK;
}

static sm_status check_all(const checker *check, sm_error *err)
{
    for (size_t i = 0; i < check->table->rule_count; i++)
        SM_TRY(check_rule(check, &check->view.rules[i].rule, err));
    SM_TRY(check_buckets(check, err));
    return check_entries(check, err);
}

sm_status sm_table_check(const sm_table *table, size_t size, const sm_arch *arch, sm_error *err)
{
    REQUIRE(size >= sizeof *table && sm_table_sections_of(table).end == size,
            "its header does not match its size");
    REQUIRE(sm_key_set_is_whole(sm_table_functions(table)), "its list of functions is cut short");
    checker check = {table, arch, sm_table_view_at(table, 0)};
    sm_call_rule *rules;
    sm_status status = sm_table_unpack_rules(table, &rules, err);
    check.view.rules = rules;
    if (status == SM_OK)
        status = check_all(&check, err);
    sm_free_for_scans(rules);
    return status == SM_OK ? check_sites(&check, err) : status;
}
