/* Reads a precise frame's roots and deopt values, and finds the variables that they are. */
#include "target/target.h"
#include "walk/chain.h"
#include "walk/places.h"

#define MOST_SCOPED_ROOTS (1 << 24)

typedef struct frame_view {
    sm_target *target;
    sm_registers *regs;
    const sm_walk_frame *frame;
} frame_view;

static bool register_value(const frame_view *view, uint16_t reg, uint64_t *value)
{
    const sm_arch *arch = view->regs->arch;
    int column = sm_arch_column(arch, reg);
    *value = reg == SM_CFA_REGISTER ? view->frame->exit.cfa : view->frame->sp;
    return reg == SM_CFA_REGISTER || column == arch->sp_column ||
           (column < arch->preserved_count && sm_registers_get(view->regs, column, value));
}

static void locate(const frame_view *view, sm_target_value *value)
{
    const sm_registers *regs = view->regs;
    sm_location where = value->location;
    uint64_t base;
    if (where.kind == SM_LOCATION_CONSTANT) {
        value->has_value = true;
        value->value = (uint64_t)where.value;
        return;
    }
    if (view->frame->kind == SM_FRAME_MANAGED &&
        sm_check_survives_call(regs->arch, view->frame->layout.call, where, NULL) != SM_OK)
        return;
    uint64_t column = SM_BIT(sm_arch_known_column(regs->arch, where.reg));
    if (where.kind != SM_LOCATION_REGISTER) {
        value->has_address = register_value(view, where.reg, &base);
    } else if (regs->known & regs->by_value & column) {
        /* It is still in the stopped thread's own register. */
        value->has_value = register_value(view, where.reg, &base);
        value->value =
            base >> where.value & (where.size < SM_WORD ? SM_BIT(8 * where.size) - 1 : UINT64_MAX);
    } else {
        value->has_address = regs->known & column;
    }
    if (value->has_address)
        value->address = sm_place_of(regs, view->frame->sp, where);
    if (value->has_address && where.kind == SM_LOCATION_DIRECT) {
        value->has_value = true;
        value->value = value->address;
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

static sm_status list_run(const frame_view *view, sm_listed_run run, sm_error *err)
{
    const sm_arch *arch = view->regs->arch;
    for (sm_target_value value; run.count--; run.first += run.stride) {
        sm_location where = {run.has_objects ? SM_LOCATION_DIRECT : SM_LOCATION_INDIRECT, SM_WORD,
                             arch->register_of[arch->sp_column],
                             (int64_t)(run.first - view->frame->sp)};
        SM_TRY(read_value(view, run.has_objects ? SM_VALUE_OBJECT : SM_VALUE_BASE, where, &value,
                          err));
        value.suspicions = sm_target_suspicions(view->target, &value);
        if (!SM_APPEND(&view->target->values, value))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static sm_status list_chain(const frame_view *view, sm_location head, sm_error *err)
{
    sm_chain chain = sm_chain_at(view->regs, view->frame, head);
    for (sm_listed_run run; sm_next_in_chain(&chain, &run);)
        SM_TRY(list_run(view, run, err));
    return chain.is_damaged ? SM_DAMAGED_CHAIN(err) : SM_OK;
}

static sm_status list_roots(const frame_view *view, sm_error *err)
{
    static const sm_value_role roles[] = {
        [SM_BASE] = SM_VALUE_BASE, [SM_DERIVED] = SM_VALUE_DERIVED, [SM_OBJECT] = SM_VALUE_OBJECT};
    sm_target_value base = {0}, value;
    for (sm_root_iterator roots = {.layout = &view->frame->layout}; sm_next_root(&roots);) {
        if (roots.role == SM_CHAIN) {
            SM_TRY(list_chain(view, roots.location, err));
            continue;
        }
        SM_TRY(read_value(view, roles[roots.role], roots.location, &value, err));
        if (roots.role == SM_BASE)
            base = value;
        value.has_distance = roots.role == SM_DERIVED && value.has_value && base.has_value;
        if (value.has_distance)
            value.distance = sm_sign_extend(value.value - base.value, base.location.size);
        value.suspicions = sm_target_suspicions(view->target, &value);
        if (sm_claim_root(view->regs, roots.location) && !SM_APPEND(&view->target->values, value))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

sm_status sm_target_read_values(sm_target *target, sm_walker *walker, const sm_walk_frame *frame,
                                const sm_site_record *site, sm_error *err)
{
    frame_view view = {target, &walker->regs, frame};
    uint32_t deopt_count = site ? site->location_count : 0;
    target->values.count = 0;
    SM_TRY(list_roots(&view, err));
    if (!SM_RESERVE(&target->values, deopt_count))
        return SM_OUT_OF_MEMORY(err);
    sm_site_values deopt;
    if (!site || !sm_open_site_values(&deopt, walker->found.module->safepoints.lent, site))
        return SM_OK;
    for (uint32_t i = 0; i < deopt_count; i++)
        SM_TRY(read_value(&view, SM_VALUE_DEOPT, sm_next_site_location(&deopt),
                          &target->values.items[target->values.count++], err));
    return SM_OK;
}

sm_status sm_target_read_scope(sm_target *target, sm_walker *walker, const sm_walk_frame *frame,
                               sm_error *err)
{
    const sm_registers *regs = &walker->regs;
    uint64_t link = 0;
    target->values.count = 0;
    for (size_t i = 0; !walker->interrupted && i < target->descriptors.count; i++) {
        const sm_descriptor *descriptor = &target->descriptors.items[i];
        if (regs->pc == descriptor->reenter_return)
            sm_memory_read(regs->memory, regs->sp + descriptor->link_at, &link, sizeof link);
    }
    if (!SM_IS_SCOPE_LINK(link))
        return SM_OK;
    sm_scope_link scope;
    if (!sm_memory_read(regs->memory, link - 2 + regs->delta, &scope, sizeof scope) ||
        scope.count > MOST_SCOPED_ROOTS)
        return SM_FAIL(err, SM_ERR_IO, 0, SM_UNREADABLE_STACK, link - 2 + regs->delta);
    return list_run(&(frame_view){target, &walker->regs, frame},
                    (sm_listed_run){scope.slots + regs->delta, scope.count, SM_WORD, false}, err);
}
