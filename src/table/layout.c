#include "table/layout.h"

static uint32_t count_run_slots(const sm_general_layout *general)
{
    uint32_t slots = 0;
    for (size_t i = 0; i < general->run_count; i++)
        slots += sm_general_runs(general)[i].count;
    return slots;
}

static void read_general(sm_layout *layout, const sm_table_view *view, sm_entry entry)
{
    const sm_general_layout *general = (const void *)(view->layouts + sm_entry_offset(entry));
    layout->general = general;
    layout->call = &view->rules[general->rule];
    layout->frame_size = general->frame_size;
    layout->base_count = general->base_count + count_run_slots(general);
    layout->derived_count = general->derived_count;
    layout->object_count = general->object_count;
    for (size_t i = 0; i < sm_general_root_count(general); i++) {
        unsigned column = sm_arch_known_column(layout->arch, general->roots[i].reg);
        if (general->roots[i].kind == SM_LOCATION_REGISTER)
            layout->root_columns |= 1U << column;
        else if (column != layout->arch->sp_column)
            layout->address_columns |= 1U << column;
    }
    for (size_t i = 0; i < general->run_count; i++) {
        unsigned column = sm_arch_known_column(layout->arch, sm_general_runs(general)[i].reg);
        layout->address_columns |= column != layout->arch->sp_column ? 1U << column : 0;
    }
}

void sm_layout_read_stored(sm_layout *layout, const sm_table_view *view, sm_entry entry)
{
    if (sm_entry_kind_of(entry) == SM_GENERAL) {
        read_general(layout, view, entry);
        return;
    }
    const sm_packed_layout *packed = (const void *)(view->layouts + sm_entry_offset(entry));
    layout->packed = packed;
    layout->call = &view->rules[packed->rule];
    layout->base_count = packed->register_count + packed->slot_count;
    layout->derived_count = packed->derived_count;
    layout->root_columns = packed->root_columns;
    sm_layout_find_origin(layout, packed->words, packed->first_word);
}

static unsigned place_of(const sm_layout *layout, size_t number)
{
    if (layout->packed)
        return layout->packed
            ->places[number < layout->base_count ? number : 2 * number - layout->base_count];
    uint32_t mask = layout->mask;
    while (number--)
        mask &= mask - 1;
    return (unsigned)__builtin_ctz(mask);
}

static sm_location general_location(const sm_layout *layout, size_t number)
{
    const sm_general_layout *general = layout->general;
    if (number >= layout->base_count) {
        number -= layout->base_count - general->base_count;
    } else if (number >= general->base_count) {
        const sm_general_run *run = sm_general_runs(general);
        for (number -= general->base_count; number >= run->count; run++)
            number -= run->count;
        return (sm_location){SM_LOCATION_INDIRECT, SM_WORD, run->reg,
                             run->offset + (int64_t)number * run->stride};
    }
    const sm_general_root *root = &general->roots[number];
    return (sm_location){(sm_location_kind)root->kind, root->size, root->reg, root->offset};
}

sm_location sm_layout_location(const sm_layout *layout, size_t number)
{
    if (layout->general)
        return general_location(layout, number);
    unsigned place = place_of(layout, number);
    if (place >= SM_FIRST_REGISTER_PLACE)
        return (sm_location){SM_LOCATION_REGISTER, SM_WORD,
                             layout->arch->register_of[place - SM_FIRST_REGISTER_PLACE], 0};
    return (sm_location){SM_LOCATION_INDIRECT, SM_WORD, layout->slot_register,
                         layout->slot_offset + (int32_t)place * SM_WORD};
}

uint32_t sm_layout_base_of(const sm_layout *layout, size_t derived)
{
    if (layout->general)
        return layout->general->roots[layout->general->base_count + derived].base;
    const uint8_t *places = layout->packed->places;
    uint32_t base = 0;
    while (places[base] != places[layout->base_count + 2 * derived + 1])
        base++;
    return base;
}

bool sm_layouts_are_equal(const sm_layout *a, const sm_layout *b)
{
    bool equal = memcmp(a->call, b->call, sizeof *a->call) == 0 && a->frame_size == b->frame_size &&
                 a->base_count == b->base_count && a->derived_count == b->derived_count &&
                 a->object_count == b->object_count;
    for (size_t i = 0; equal && i < sm_layout_location_count(a); i++) {
        sm_location in_a = sm_layout_location(a, i), in_b = sm_layout_location(b, i);
        equal = memcmp(&in_a, &in_b, sizeof in_a) == 0;
    }
    for (size_t i = 0; equal && i < a->derived_count; i++)
        equal = sm_layout_base_of(a, i) == sm_layout_base_of(b, i);
    return equal;
}

size_t sm_layout_array_words(const uint8_t *layouts, sm_entry entry)
{
    size_t locations = sm_count_bits((uint32_t)sm_entry_mask(entry)), derived = 0;
    if (!sm_entry_key(entry))
        return 0;
    if (sm_entry_kind_of(entry) == SM_PACKED) {
        const sm_packed_layout *packed = (const void *)(layouts + sm_entry_offset(entry));
        derived = packed->derived_count;
        locations = packed->register_count + packed->slot_count + derived;
    } else if (sm_entry_kind_of(entry) == SM_GENERAL) {
        const sm_general_layout *general = (const void *)(layouts + sm_entry_offset(entry));
        derived = general->derived_count;
        locations = sm_general_root_count(general) + count_run_slots(general);
    }
    return locations * (sizeof(sm_location) / SM_WORD) + (derived + 1) / 2;
}

bool sm_next_root(sm_root_iterator *roots)
{
    const sm_layout *layout = roots->layout;
    size_t number;
    if (roots->derived < layout->derived_count &&
        sm_layout_base_of(layout, roots->derived) < roots->bases) {
        roots->role = SM_DERIVED;
        number = (size_t)layout->base_count + roots->derived++;
    } else if (roots->bases < layout->base_count) {
        roots->role = SM_BASE;
        number = roots->bases++;
    } else if (roots->objects < layout->object_count) {
        roots->role = SM_OBJECT;
        number = (size_t)layout->base_count + layout->derived_count + roots->objects++;
    } else {
        return false;
    }
    roots->location = sm_layout_location(layout, number);
    roots->role = roots->location.size ? roots->role : SM_CHAIN;
    return true;
}
