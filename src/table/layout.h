/* A layout in any of its three forms, read in one way. Only the kernel reads the forms itself. */
#ifndef SM_TABLE_LAYOUT_H
#define SM_TABLE_LAYOUT_H

#include "table/table.h"

/* It points into the table and never into itself, so it may be copied. */
typedef struct sm_layout {
    const sm_arch *arch;
    const sm_call_rule *call;
    uint32_t frame_size; /* In bytes, if the rule is based on sp or has `sp_from_cfa`. */
    uint32_t base_count, derived_count, object_count;
    uint32_t address_columns; /* Callee-saved registers that locations count from. */
    uint32_t root_columns;    /* Those that hold roots. */

    /* The form: one of the first two, or else a mask. */
    const sm_general_layout *general;
    const sm_packed_layout *packed;
    uint32_t mask;
    uint16_t slot_register; /* In the other two forms, the origin is this plus `slot_offset`. */
    int32_t slot_offset;
} sm_layout;

/* These two are parts of sm_layout_read(). */
void sm_layout_read_stored(sm_layout *layout, const sm_table_view *view, sm_entry entry);

SM_INLINE void sm_layout_find_origin(sm_layout *layout, uint32_t words, uint32_t first_word)
{
    const sm_arch *arch = layout->arch;
    const sm_rule *rule = &layout->call->rule;
    bool from_fp = rule->cfa_column != arch->sp_column && words && !layout->call->sp_from_cfa;
    layout->frame_size = from_fp ? 0 : words * SM_WORD;
    layout->address_columns = from_fp ? 1U << SM_FP_COLUMN : 0;
    layout->slot_register = arch->register_of[from_fp ? SM_FP_COLUMN : arch->sp_column];
    layout->slot_offset =
        (int32_t)first_word * SM_WORD + (from_fp ? rule->cfa_offset - (int32_t)words * SM_WORD : 0);
}

/* Inline, as a cursor does this for each frame. */
SM_INLINE void sm_layout_read(sm_layout *layout, const sm_arch *arch, const sm_table_view *view,
                              sm_entry entry)
{
    *layout = (sm_layout){.arch = arch};
    if (sm_entry_kind_of(entry) != SM_BY_SP && sm_entry_kind_of(entry) != SM_BY_FP) {
        sm_layout_read_stored(layout, view, entry);
        return;
    }
    layout->mask = (uint32_t)sm_entry_mask(entry);
    layout->call = &view->rules[sm_entry_rule(entry)];
    layout->base_count = sm_count_bits(layout->mask);
    sm_layout_find_origin(layout, (uint32_t)sm_entry_words(entry), 0);
}

static inline size_t sm_layout_location_count(const sm_layout *layout)
{
    return (size_t)layout->base_count + layout->derived_count + layout->object_count;
}

/* Locations are numbered: bases, with those of runs last; derived pointers in the order of their
 * bases; objects. */
sm_location sm_layout_location(const sm_layout *layout, size_t number);

/* The number of the base of the derived pointer that is location `base_count + derived`. */
uint32_t sm_layout_base_of(const sm_layout *layout, size_t derived);

/* The table's rules leave out the size of a frame that is found from sp. These put it back. */

static inline int32_t sm_layout_cfa_offset(const sm_layout *layout)
{
    const sm_rule *rule = &layout->call->rule;
    return rule->cfa_column == layout->arch->sp_column ? (int32_t)layout->frame_size
                                                       : rule->cfa_offset;
}

static inline void sm_layout_rule(const sm_layout *layout, sm_rule *rule)
{
    *rule = layout->call->rule;
    rule->cfa_offset = sm_layout_cfa_offset(layout);
}

/* For code that takes each run whole. */
static inline sm_layout sm_layout_without_runs(const sm_layout *layout)
{
    sm_layout rest = *layout;
    rest.base_count = layout->general ? layout->general->base_count : layout->base_count;
    return rest;
}

static inline size_t sm_layout_run_count(const sm_layout *layout)
{
    return layout->general ? layout->general->run_count : 0;
}

bool sm_layouts_are_equal(const sm_layout *a, const sm_layout *b);

/* The words that a lookup needs for an entry's arrays of locations and base numbers. */
size_t sm_layout_array_words(const uint8_t *layouts, sm_entry entry);

typedef enum sm_root_role {
    SM_BASE,
    SM_DERIVED,
    SM_OBJECT,
    SM_CHAIN, /* The head of one, which the layout has as an object of size 0. */
} sm_root_role;

/* Goes through a layout's roots: each base and then its derived pointers; then the objects. */
typedef struct sm_root_iterator {
    const sm_layout *layout;
    sm_root_role role;
    sm_location location;
    uint32_t bases, derived, objects; /* How many have been given. */
} sm_root_iterator;

bool sm_next_root(sm_root_iterator *roots);

#endif
