/*
 * An *entry* is one word that tells a scan all, or nearly all, of a safepoint's frame.
 *
 *      63         48 47       40 39    34 33  32 31                     0
 *     +-------------+-----------+--------+------+------------------------+
 *     |  root mask  |   words   |  rule  | kind |          key           |  SM_BY_SP, SM_BY_FP
 *     +-------------+-----------+--------+------+------------------------+
 *     |   offset of its stored layout    | kind |          key           |  SM_PACKED, SM_GENERAL
 *     +----------------------------------+------+------------------------+
 *
 * The *key* is the return address less the table's base, and is never 0. The rest is the *layout*:
 * the frame's rule, size and roots. Bit i of the mask is a base pointer i words above the *origin*:
 *
 *     SM_BY_SP   The frame has `words` words, and the origin is its stack pointer.
 *     SM_BY_FP   The frame pointer gives the CFA. The origin is `words` words below that, or, if
 *                `words` is 0, the stack pointer.
 */
#ifndef SM_TABLE_ENTRY_H
#define SM_TABLE_ENTRY_H

#include "unwind/rule.h"

#include <stackmap/format.h>

typedef uint64_t sm_entry;

typedef enum sm_entry_kind {
    SM_GENERAL, /* Only the walker takes it. An entry of 0, which stands for none, reads as this. */
    SM_BY_SP,
    SM_BY_FP,
    SM_PACKED,
} sm_entry_kind;

enum {
    SM_MASK_WORDS = 16,
    SM_MOST_ENTRY_WORDS = 255,
    SM_ENTRY_RULES = 64,
    SM_LAYOUT_ALIGNMENT = 2,
};

#define SM_LARGEST_LAYOUTS (SM_BIT(30) * SM_LAYOUT_ALIGNMENT)

SM_INLINE uint32_t sm_entry_key(sm_entry entry)
{
    return (uint32_t)entry;
}

SM_INLINE uint32_t sm_entry_layout(sm_entry entry)
{
    return (uint32_t)(entry >> 32);
}

SM_INLINE sm_entry_kind sm_entry_kind_of(sm_entry entry)
{
    return (sm_entry_kind)(entry >> 32 & 3);
}

SM_INLINE unsigned sm_entry_rule(sm_entry entry)
{
    return entry >> 34 & (SM_ENTRY_RULES - 1);
}

SM_INLINE uint64_t sm_entry_words(sm_entry entry)
{
    return entry >> 40 & SM_MOST_ENTRY_WORDS;
}

SM_INLINE uint64_t sm_entry_mask(sm_entry entry)
{
    return entry >> 48;
}

SM_INLINE size_t sm_entry_offset(sm_entry entry)
{
    return (size_t)(entry >> 34) * SM_LAYOUT_ALIGNMENT;
}

/* These two give an entry's upper half. */

SM_INLINE uint32_t sm_layout_in_entry(sm_entry_kind kind, uint32_t rule, uint32_t words,
                                      uint32_t mask)
{
    return mask << 16 | words << 8 | rule << 2 | kind;
}

SM_INLINE uint32_t sm_layout_at(sm_entry_kind kind, size_t offset)
{
    return (uint32_t)(offset / SM_LAYOUT_ALIGNMENT) << 2 | kind;
}

/* The bits of a call rule's `flags`. */
enum {
    SM_STATEPOINT_FLAGS = 3,
    SM_EXPOSES_SLOTS =
        4, /* A callee may write to a root's slot. Only the walker takes the frame. */
};

/*
 * A table keeps each distinct one of these once. A frame that is found from sp has its size in its
 * layout, and `cfa_offset` 0 here, so that frames of every size share a rule.
 */
typedef struct sm_call_rule {
    sm_rule rule;
    uint16_t calling_convention;
    uint8_t flags;
    bool sp_from_cfa; /* A tail call may have moved sp, so take it to be the CFA less the size. */
} sm_call_rule;

enum {
    SM_MOST_PACKED_SLOTS = 48,
    SM_MOST_PACKED_DERIVED = 8,
    SM_FIRST_REGISTER_PLACE = 240,
};

/*
 * A layout that is too much for an entry, but that the kernel can still take. A *place* is one
 * byte: a slot `first_word + place` words above the origin, or SM_FIRST_REGISTER_PLACE plus a
 * column.
 */
typedef struct sm_packed_layout {
    uint16_t rule, words; /* As in an entry. */
    uint16_t first_word;
    uint16_t root_columns; /* The registers that hold a base or a derived pointer. */
    uint8_t kind;          /* SM_BY_SP or SM_BY_FP. */
    uint8_t register_count, slot_count, derived_count;
    /* Bases in registers; bases in slots; then each derived pointer and its base. */
    uint8_t places[];
} sm_packed_layout;

/* The kernel reads places in groups, and so this far past the last layout. */
#define SM_LAYOUTS_SLACK 16

static inline size_t sm_packed_size(const sm_packed_layout *packed)
{
    size_t places = packed->register_count + packed->slot_count + 2U * packed->derived_count;
    return sizeof *packed + places;
}

typedef struct sm_general_root {
    int32_t offset;
    uint32_t base; /* Of a derived pointer: its number among the roots. */
    uint16_t reg;
    uint8_t kind, size;
} sm_general_root;

/* Bases in evenly spaced slots, too many to be worth a root each. */
typedef struct sm_general_run {
    int32_t offset;
    uint32_t count, stride;
    uint16_t reg, unused;
} sm_general_run;

/* Any layout at all. Its runs follow its roots, and are not in `base_count`. */
typedef struct sm_general_layout {
    uint32_t rule;
    uint32_t frame_size; /* In bytes, if the rule is based on sp or has `sp_from_cfa`. */
    uint32_t base_count, derived_count;
    uint16_t object_count, run_count;
    /* Bases; derived pointers in the order of their bases; objects, and any chain's head. */
    sm_general_root roots[];
} sm_general_layout;

static inline size_t sm_general_root_count(const sm_general_layout *general)
{
    return (size_t)general->base_count + general->derived_count + general->object_count;
}

static inline const sm_general_run *sm_general_runs(const sm_general_layout *general)
{
    return (const sm_general_run *)(general->roots + sm_general_root_count(general));
}

static inline size_t sm_general_size(const sm_general_layout *general)
{
    return sizeof *general + sm_general_root_count(general) * sizeof(sm_general_root) +
           general->run_count * sizeof(sm_general_run);
}

_Static_assert(sizeof(sm_call_rule) == 124 && sizeof(sm_packed_layout) == 12 &&
                   sizeof(sm_general_root) == 12 && sizeof(sm_general_run) == 16,
               "these are compared as bytes, so they must have no padding");

#endif
