#include "table/step.h"

static bool is_near_word(int64_t offset)
{
    return offset < 0 && offset % SM_WORD == 0 && offset / SM_WORD >= INT8_MIN;
}

uint32_t sm_least_frame_size(const sm_shape *shape)
{
    int64_t lowest = 0;
    for (uint32_t i = 0; i < shape->base_count; i++)
        lowest = shape->locations[i].value < lowest ? shape->locations[i].value : lowest;
    return (uint32_t)sm_min(sm_align_up((uint64_t)(shape->rule.cfa_offset - lowest), SM_WORD),
                            UINT32_MAX);
}

static bool has_roots_by_frame_pointer(const sm_arch *arch, const sm_shape *shape)
{
    for (uint32_t i = 0; i < shape->base_count; i++) {
        sm_location root = shape->locations[i];
        if (root.reg != arch->register_of[SM_FP_COLUMN] ||
            root.value + SM_WORD > shape->rule.cfa_offset)
            return false;
    }
    return shape->rule.cfa_column == SM_FP_COLUMN;
}

static bool has_plain_layout(const sm_arch *arch, const sm_shape *shape)
{
    const sm_rule *rule = &shape->rule;
    uint32_t size = shape->frame_size;
    if (!size && has_roots_by_frame_pointer(arch, shape))
        size = sm_least_frame_size(shape);
    if (!is_near_word(rule->ra_offset) || size % SM_WORD || size / SM_WORD > SM_MOST_STEP_WORDS ||
        size < (uint32_t)-rule->ra_offset ||
        (arch->call_pushes && rule->ra_offset != -arch->call_pushes))
        return false;
    if (shape->root_columns || shape->derived_count || shape->has_narrow || shape->object_count ||
        rule->prologue)
        return false;
    if (rule->cfa_column == arch->sp_column)
        return shape->address_columns == 0;
    return rule->cfa_column == SM_FP_COLUMN && shape->address_columns <= SM_BIT(SM_FP_COLUMN) &&
           rule->saved & SM_BIT(SM_FP_COLUMN) &&
           rule->saved_at[SM_FP_COLUMN] == rule->ra_offset - SM_WORD &&
           rule->cfa_offset == -rule->saved_at[SM_FP_COLUMN];
}

static bool list_roots(sm_step *step, const sm_arch *arch, const sm_shape *shape)
{
    for (uint32_t i = 0; i < shape->base_count; i++) {
        int64_t offset = sm_offset_from_sp(arch, shape, shape->locations[i]);
        if (offset != (int16_t)offset)
            return false;
        if (i < SM_INLINE_ROOTS)
            step->offsets[i] = (int16_t)offset;
    }
    step->root_count = (uint8_t)shape->base_count;
    return true;
}

void sm_step_from_shape(sm_step *step, const sm_arch *arch, const sm_shape *shape)
{
    *step = (sm_step){.shape = shape, .zone = shape->zone};
    if (!has_plain_layout(arch, shape) || shape->base_count > SM_MOST_STEP_ROOTS ||
        !list_roots(step, arch, shape))
        return;

    const sm_rule *rule = &shape->rule;
    step->kind = SM_STEP_PLAIN;
    step->ra_word = (int8_t)(rule->ra_offset / SM_WORD);
    step->changed_columns = (uint16_t)((rule->saved | rule->lost) & (SM_BIT(arch->root_count) - 1));
    if (rule->cfa_column == SM_FP_COLUMN) {
        step->kind |= SM_STEP_FRAME_POINTER | (shape->frame_size ? 0 : SM_STEP_DYNAMIC);
        step->changed_columns &= (uint16_t)~SM_BIT(SM_FP_COLUMN);
    }
}
