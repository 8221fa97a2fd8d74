#include "table/step.h"

static bool is_near_word(int64_t offset)
{
    return offset < 0 && offset % SM_WORD == 0 && offset / SM_WORD >= INT8_MIN;
}

static bool has_plain_layout(const sm_arch *arch, const sm_shape *shape)
{
    const sm_rule *rule = &shape->rule;
    if (!is_near_word(rule->ra_offset) || shape->frame_size % SM_WORD ||
        shape->frame_size < (uint32_t)-rule->ra_offset ||
        (arch->call_pushes && rule->ra_offset != -arch->call_pushes))
        return false;
    if (shape->root_columns || shape->has_narrow || shape->object_count)
        return false;
    if (rule->cfa_column == arch->sp_column)
        return shape->address_columns == 0;
    return rule->cfa_column == SM_FP_COLUMN && shape->address_columns <= SM_BIT(SM_FP_COLUMN) &&
           rule->saved & SM_BIT(SM_FP_COLUMN) && is_near_word(rule->saved_at[SM_FP_COLUMN]) &&
           rule->cfa_offset == -rule->saved_at[SM_FP_COLUMN];
}

static int64_t offset_from_sp(const sm_arch *arch, const sm_shape *shape, sm_location root)
{
    if (root.reg == arch->register_of[arch->sp_column])
        return root.value;
    return root.value + shape->frame_size - shape->rule.cfa_offset;
}

static bool inline_roots(sm_step *step, const sm_arch *arch, const sm_shape *shape)
{
    if (shape->derived_count || shape->base_count > SM_INLINE_ROOTS)
        return false;
    int64_t origin = shape->base_count ? offset_from_sp(arch, shape, shape->locations[0]) : 0;
    if (origin != (int32_t)origin)
        return false;
    for (uint32_t i = 0; i < shape->base_count; i++) {
        int64_t distance = offset_from_sp(arch, shape, shape->locations[i]) - origin;
        if (distance < 0 || distance % SM_WORD || distance / SM_WORD > UINT8_MAX)
            return false;
        step->roots[i] = (uint8_t)(distance / SM_WORD);
    }
    step->root_origin = (int32_t)origin;
    step->root_count = (uint8_t)shape->base_count;
    return true;
}

void sm_step_from_shape(sm_step *step, const sm_arch *arch, const sm_shape *shape)
{
    *step = (sm_step){.shape = shape, .zone = shape->zone};
    if (!has_plain_layout(arch, shape))
        return;

    const sm_rule *rule = &shape->rule;
    step->kind = SM_STEP_PLAIN;
    step->frame_size = shape->frame_size;
    step->ra_word = (int8_t)(rule->ra_offset / SM_WORD);
    step->changed_columns = (uint16_t)((rule->saved | rule->lost) & (SM_BIT(arch->root_count) - 1));
    if (rule->cfa_column == SM_FP_COLUMN) {
        step->kind |= SM_STEP_FRAME_POINTER;
        step->fp_word = (int8_t)(rule->saved_at[SM_FP_COLUMN] / SM_WORD);
        step->changed_columns &= (uint16_t)~SM_BIT(SM_FP_COLUMN);
    }
    if (!inline_roots(step, arch, shape))
        step->kind |= SM_STEP_OUTLINED;
}
