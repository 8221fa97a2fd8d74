/* Reads a precise frame's roots and deopt values, and finds the variables that they are. */
#include "arch/convention.h"
#include "target/target.h"

typedef struct frame_view {
    sm_target *target;
    sm_registers *regs;
    const sm_walk_frame *frame;
} frame_view;

static bool register_value(const frame_view *view, uint16_t reg, uint64_t *value)
{
    const sm_arch *arch = view->regs->arch;
    int column = sm_arch_column(arch, reg);
    *value = reg == SM_CFA_REGISTER ? view->frame->cfa : view->frame->sp;
    return reg == SM_CFA_REGISTER || column == arch->sp_column ||
           (column < arch->preserved_count && sm_registers_get(view->regs, column, value));
}

static void locate(const frame_view *view, sm_target_value *value)
{
    const sm_registers *regs = view->regs;
    sm_location where = value->location;
    int column = sm_arch_column(regs->arch, where.reg);
    uint64_t base;
    const sm_shape *shape = view->frame->shape;
    if (sm_convention_loses(regs->arch, sm_convention_of(regs->arch, shape->calling_convention),
                            shape->flags, where))
        return;
    if (where.kind == SM_LOCATION_CONSTANT) {
        value->has_value = true;
        value->value = (uint64_t)where.value;
    } else if (where.kind != SM_LOCATION_REGISTER) {
        value->has_address = register_value(view, where.reg, &base);
        value->address = value->has_address ? base + (uint64_t)where.value : 0;
        value->has_value = value->has_address && where.kind == SM_LOCATION_DIRECT;
        value->value = value->has_value ? value->address : 0;
    } else if (column != SM_NO_COLUMN && column < regs->arch->preserved_count &&
               regs->known & SM_BIT(column) && where.value >= 0 && where.value < 64) {
        value->has_value = regs->by_value & SM_BIT(column);
        value->has_address = !value->has_value;
        if (value->has_address)
            value->address = regs->at[column] + (uint64_t)where.value / 8;
        else
            value->value = regs->at[column] >> where.value &
                           (where.size < SM_WORD ? SM_BIT(8 * where.size) - 1 : UINT64_MAX);
    }
}

static const char *variable_at(const frame_view *view, const sm_target_value *value)
{
    const sm_variables *variables = &view->target->variables;
    bool in_register = value->location.kind == SM_LOCATION_REGISTER;
    for (size_t i = 0; i < variables->count; i++) {
        sm_location place = variables->items[i].location;
        uint64_t base;
        if (place.kind == SM_LOCATION_REGISTER
                ? in_register && place.reg == value->location.reg
                : !in_register && value->has_address && register_value(view, place.reg, &base) &&
                      base + (uint64_t)place.value == value->address)
            return variables->items[i].name;
    }
    return NULL;
}

static sm_status read_value(const frame_view *view, sm_value_role role, sm_location where,
                            sm_target_value *value, sm_error *err)
{
    *value = (sm_target_value){.location = where, .role = role};
    locate(view, value);
    value->variable = variable_at(view, value);
    if (value->has_value || !value->has_address)
        return SM_OK;
    uint8_t bytes[SM_WORD] = {0};
    if (!sm_memory_read(view->regs->memory, value->address, bytes, sm_min(where.size, SM_WORD)))
        return SM_FAIL(err, SM_ERR_IO, 0, SM_UNREADABLE_STACK, value->address);
    value->has_value = true;
    value->value = sm_load(bytes, SM_WORD, false);
    return SM_OK;
}

/* There is room. A register's place belongs to the youngest frame that has a root in it. */
static void list(const frame_view *view, const sm_target_value *value)
{
    sm_registers *regs = view->regs;
    if (value->location.kind == SM_LOCATION_REGISTER && value->role != SM_VALUE_DEOPT) {
        uint64_t column = SM_BIT(sm_arch_known_column(regs->arch, value->location.reg));
        if (regs->claimed & regs->known & column)
            return;
        regs->claimed |= column;
    }
    view->target->values.items[view->target->values.count++] = *value;
}

static sm_status list_each(const frame_view *view, sm_value_role role, const sm_location *locations,
                           size_t count, sm_error *err)
{
    for (size_t i = 0; i < count; i++) {
        sm_target_value value;
        SM_TRY(read_value(view, role, locations[i], &value, err));
        list(view, &value);
    }
    return SM_OK;
}

sm_status sm_target_read_values(sm_target *target, sm_walker *walker, const sm_walk_frame *frame,
                                const sm_site *site, sm_error *err)
{
    frame_view view = {target, &walker->regs, frame};
    const sm_shape *shape = frame->shape;
    size_t deopt_count = site ? site->location_count : 0;
    target->values.count = 0;
    if (!SM_RESERVE(&target->values,
                    deopt_count + shape->base_count + shape->derived_count + shape->object_count))
        return SM_OUT_OF_MEMORY(err);

    for (uint32_t i = 0, next = 0; i < shape->base_count; i++) {
        sm_target_value base, derived;
        SM_TRY(read_value(&view, SM_VALUE_BASE, shape->locations[i], &base, err));
        list(&view, &base);
        for (; next < shape->derived_count && sm_shape_base_of(shape)[next] == i; next++) {
            SM_TRY(
                read_value(&view, SM_VALUE_DERIVED, sm_shape_derived(shape)[next], &derived, err));
            derived.has_distance = derived.has_value && base.has_value;
            if (derived.has_distance)
                derived.distance = sm_sign_extend(derived.value - base.value, base.location.size);
            list(&view, &derived);
        }
    }
    SM_TRY(list_each(&view, SM_VALUE_OBJECT, sm_shape_objects(shape), shape->object_count, err));
    return list_each(&view, SM_VALUE_DEOPT, site ? site->locations : NULL, deopt_count, err);
}
