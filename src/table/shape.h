/* A shape is all that a scan needs of a call site. Sites with equal shapes share one. */
#ifndef SM_TABLE_SHAPE_H
#define SM_TABLE_SHAPE_H

#include "base/vector.h"
#include "unwind/rule.h"

#include <stackmap/format.h>

#define SM_INLINE_ROOTS 8
#define SM_MOST_STEP_ROOTS 64

/* It has no padding, so shapes compare and hash as bytes. */
typedef struct sm_shape {
    sm_rule rule;
    /* From sp to the CFA, or 0 if that varies. Unless the rule is based on sp, it is only likely.
     */
    uint32_t frame_size;
    uint32_t base_count, derived_count, object_count;
    uint16_t address_columns; /* Callee-saved registers that locations count from. */
    uint16_t root_columns;    /* Those that hold roots. */
    uint16_t zone; /* Bits 32 to 47 of the return address, which the table's keys omit. */
    uint16_t calling_convention;
    uint8_t flags;
    bool sp_from_cfa; /* A tail call may have moved the callee's frame; `frame_size` is exact. */
    bool has_site;    /* The module keeps an ID or deopt values for this address. */
    bool has_narrow;
    uint32_t zero;
    /* Bases, derived pointers in the order of their bases, objects; then each derived's base;
     * then the bases' offsets from sp, if a step can use them but not hold them. */
    sm_location locations[];
} sm_shape;

_Static_assert(sizeof(sm_shape) == sizeof(sm_rule) + 32 && sizeof(sm_location) == 16,
               "sm_shape has padding");

static inline const sm_location *sm_shape_derived(const sm_shape *shape)
{
    return shape->locations + shape->base_count;
}

static inline const sm_location *sm_shape_objects(const sm_shape *shape)
{
    return sm_shape_derived(shape) + shape->derived_count;
}

static inline const uint32_t *sm_shape_base_of(const sm_shape *shape)
{
    return (const uint32_t *)(sm_shape_objects(shape) + shape->object_count);
}

/* For a shape that has only `count` bases. */
static inline const int16_t *sm_plain_shape_offsets(const sm_shape *shape, size_t count)
{
    return (const int16_t *)(shape->locations + count);
}

/* A kernel reads them in whole groups, two at a time. */
static inline size_t sm_shape_offsets_size(const sm_shape *shape)
{
    if (shape->base_count <= SM_INLINE_ROOTS || shape->base_count > SM_MOST_STEP_ROOTS ||
        shape->derived_count || shape->object_count)
        return 0;
    return (SM_INLINE_ROOTS +
            sm_align_up(shape->base_count - SM_INLINE_ROOTS, 2 * SM_INLINE_ROOTS)) *
           sizeof(int16_t);
}

static inline size_t sm_shape_size(const sm_shape *shape)
{
    size_t locations = (size_t)shape->base_count + shape->derived_count + shape->object_count;
    return sizeof *shape + locations * sizeof(sm_location) +
           shape->derived_count * sizeof(uint32_t) + sm_shape_offsets_size(shape);
}

/* For a root that counts from sp, or from the register that the CFA does. Where the frame's size
 * varies, it is the offset from the CFA. */
static inline int64_t sm_offset_from_sp(const sm_arch *arch, const sm_shape *shape,
                                        sm_location root)
{
    if (root.reg == arch->register_of[arch->sp_column])
        return root.value;
    return root.value + shape->frame_size - shape->rule.cfa_offset;
}

typedef struct sm_call_site {
    uint64_t address;
    uint64_t stack_size;
    const sm_record *record;
    const sm_statepoint *statepoint;
    const sm_rule *rule;
} sm_call_site;

/* Scratch space, reused from site to site. A zeroed one needs only `arch`. */
typedef struct sm_shape_builder {
    const sm_arch *arch;
    SM_VECTOR(struct sm_role) roles;
    SM_VECTOR(uint64_t) storage;
} sm_shape_builder;

/* `*shape` lies in the builder until its next use. */
sm_status sm_shape_build(sm_shape_builder *builder, const sm_call_site *site,
                         const sm_shape **shape, sm_error *err);

void sm_shape_builder_fini(sm_shape_builder *builder);

bool sm_record_counts_from_sp(const sm_arch *arch, const sm_record *record);

#endif
