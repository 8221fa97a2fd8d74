/* A table's invariants, made runnable. Nothing here trusts the block. */
#include "table/encoder.h"
#include "table/layout.h"

#define REQUIRE(condition, what)                                                   \
    do {                                                                           \
        if (!(condition))                                                          \
            return SM_FAIL(err, SM_ERR_MALFORMED, 0, "a table is damaged: " what); \
    } while (0)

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
        int column = sm_arch_column(check->arch, root->reg);
        REQUIRE(column != SM_NO_COLUMN &&
                    (column < check->arch->root_count ||
                     (column == check->arch->sp_column && root->kind != SM_LOCATION_REGISTER)),
                "a root needs a register that no call keeps");
        REQUIRE(i < general->base_count || i >= pointers || root->base < general->base_count,
                "a derived pointer has no base");
    }
    return SM_OK;
}

static sm_status check_places(const checker *check, const sm_packed_layout *packed, sm_error *err)
{
    size_t bases = (size_t)packed->register_count + packed->slot_count;
    uint32_t columns = 0;
    for (size_t i = 0; i < bases + 2 * (size_t)packed->derived_count; i++) {
        unsigned place = packed->places[i];
        bool in_register = place >= SM_FIRST_REGISTER_PLACE;
        columns |= in_register ? 1U << (place - SM_FIRST_REGISTER_PLACE) : 0;
        REQUIRE(i >= bases || in_register == (i < packed->register_count),
                "a layout's registers and slots are mixed");
        REQUIRE(i < bases || (i - bases) % 2 == 0 || memchr(packed->places, (int)place, bases),
                "a derived pointer has no base");
    }
    REQUIRE(columns == packed->root_columns && columns >> check->arch->root_count == 0 &&
                packed->register_count <= check->arch->root_count,
            "a layout's registers are not those that it lists");
    return SM_OK;
}

static sm_status check_entry(const checker *check, sm_entry entry, sm_error *err)
{
    const sm_table *table = check->table;
    REQUIRE(sm_entry_key(entry) >= table->first_key && sm_entry_key(entry) <= table->last_key &&
                sm_table_find_key(&check->view, sm_entry_key(entry)) == entry,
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

sm_status sm_table_check(const sm_table *table, size_t size, const sm_arch *arch, sm_error *err)
{
    REQUIRE(size >= sizeof *table && sm_table_sections_of(table).end == size,
            "its header does not match its size");
    REQUIRE(sm_key_set_is_whole(sm_table_functions(table)), "its list of functions is cut short");
    checker check = {table, arch, sm_table_view_at(table, 0)};
    size_t slot_count = sm_table_slot_count(&check.view), entries = 0, words = 0;
    for (size_t slot = 0; slot < slot_count; slot++)
        entries += sm_load_entry(&check.view.slots[slot]) != 0;
    REQUIRE(entries == table->safepoint_count && entries < slot_count,
            "its entries are not as many as it says, or leave no slot empty");
    for (size_t i = 0; i < table->rule_count; i++)
        SM_TRY(check_rule(&check, &check.view.rules[i].rule, err));

    const uint32_t *starts = sm_table_array_starts(table);
    for (size_t slot = 0; slot <= slot_count; slot++) {
        REQUIRE(slot % SM_BUCKET_SLOTS || starts[slot / SM_BUCKET_SLOTS] == words,
                "its arrays are misplaced");
        sm_entry entry = slot < slot_count ? sm_load_entry(&check.view.slots[slot]) : 0;
        if (entry)
            SM_TRY(check_entry(&check, entry, err));
        words += sm_layout_array_words(check.view.layouts, entry);
    }
    return SM_OK;
}
