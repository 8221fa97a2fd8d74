/* Reads a scope's variables, as far as their locations are simple enough to be a root's. */
#include "names/units.h"

typedef struct operation {
    Dwarf_Small code;
    Dwarf_Unsigned operands[2];
} operation;

typedef struct expression {
    sm_dwarf *dwarf;
    Dwarf_Locdesc_c operations;
    Dwarf_Unsigned count;
    uint64_t start, end; /* Where it applies. */
} expression;

typedef void expression_fn(const expression *found, void *data);

typedef struct reading {
    sm_unit *unit;
    sm_location frame_base; /* Direct, or of no kind. */
    const char *name;
} reading;

/* Past the end comes a piece, as if the last one had been closed. */
static operation operation_at(const expression *in, Dwarf_Unsigned index)
{
    operation found;
    Dwarf_Unsigned third, branch;
    if (index < in->count &&
        SM_DWARF(in->dwarf, dwarf_get_location_op_value_c, in->operations, index, &found.code,
                 &found.operands[0], &found.operands[1], &third, &branch))
        return found;
    return (operation){.code = DW_OP_piece};
}

static void each_expression(sm_dwarf *dwarf, Dwarf_Die entry, Dwarf_Half attribute,
                            expression_fn *visit, void *data)
{
    Dwarf_Attribute location;
    Dwarf_Loc_Head_c list;
    Dwarf_Unsigned count;
    if (!SM_DWARF(dwarf, dwarf_attr, entry, attribute, &location))
        return;
    /* An operation that libdwarf does not know costs only this variable. */
    int result = dwarf_get_loclist_c(location, &list, &count, &dwarf->error);
    sm_dwarf_forgive(dwarf);
    for (Dwarf_Unsigned i = 0; result == DW_DLV_OK && i < count && sm_dwarf_count_item(dwarf);
         i++) {
        expression found = {.dwarf = dwarf};
        Dwarf_Small kind, source;
        Dwarf_Unsigned raw[2], offsets[2];
        Dwarf_Bool unavailable;
        Dwarf_Addr start, end;
        if (!SM_DWARF(dwarf, dwarf_get_locdesc_entry_d, list, i, &kind, &raw[0], &raw[1],
                      &unavailable, &start, &end, &found.count, &found.operations, &source,
                      &offsets[0], &offsets[1]))
            break;
        found.start = source == DW_LKIND_expression ? 0 : start;
        found.end = source == DW_LKIND_expression ? UINT64_MAX : end;
        if (!unavailable && found.count)
            visit(&found, data);
    }
    if (result == DW_DLV_OK)
        dwarf_dealloc_loc_head_c(list);
    dwarf_dealloc_attribute(location);
}

static sm_location place_of(operation first, sm_location frame_base)
{
    if (first.code >= DW_OP_reg0 && first.code <= DW_OP_reg31)
        return (sm_location){SM_LOCATION_REGISTER, 0, first.code - DW_OP_reg0, 0};
    if (first.code >= DW_OP_breg0 && first.code <= DW_OP_breg31)
        return (sm_location){SM_LOCATION_INDIRECT, 0, first.code - DW_OP_breg0,
                             (int64_t)first.operands[0]};
    if (first.code == DW_OP_regx)
        return (sm_location){SM_LOCATION_REGISTER, 0, (uint16_t)first.operands[0], 0};
    if (first.code == DW_OP_call_frame_cfa)
        return (sm_location){SM_LOCATION_INDIRECT, 0, SM_CFA_REGISTER, 0};
    if (first.code == DW_OP_fbreg && frame_base.kind)
        return (sm_location){SM_LOCATION_INDIRECT, 0, frame_base.reg,
                             (int64_t)((uint64_t)frame_base.value + first.operands[0])};
    return (sm_location){0};
}

static void note_frame_base(const expression *found, void *data)
{
    if (found->count == 1 && found->end == UINT64_MAX)
        ((reading *)data)->frame_base = place_of(operation_at(found, 0), (sm_location){0});
}

static void note_pieces(const expression *found, void *data)
{
    const reading *read = data;
    for (Dwarf_Unsigned first = 0, end; first < found->count; first = end + 1) {
        for (end = first; operation_at(found, end).code != DW_OP_piece;)
            end++;
        sm_variable variable = {read->name, found->start, found->end,
                                place_of(operation_at(found, first), read->frame_base)};
        bool loads_it = end - first == 3 && variable.location.kind == SM_LOCATION_INDIRECT &&
                        operation_at(found, first + 1).code == DW_OP_deref &&
                        operation_at(found, first + 2).code == DW_OP_stack_value;
        if (variable.location.kind && (end - first == 1 || loads_it))
            sm_dwarf_stored(found->dwarf, SM_APPEND(&read->unit->variables, variable));
    }
}

static void read_frame_base(sm_dwarf *dwarf, const sm_scope *scope, reading *read)
{
    Dwarf_Die entry;
    while (sm_scope_parent(read->unit, scope))
        scope = sm_scope_parent(read->unit, scope);
    if (!SM_DWARF(dwarf, dwarf_offdie_b, dwarf->debug, scope->entry, true, &entry))
        return;
    each_expression(dwarf, entry, DW_AT_frame_base, note_frame_base, read);
    dwarf_dealloc_die(entry);
}

void sm_scope_read_variables(sm_dwarf *dwarf, sm_unit *unit, sm_scope *scope)
{
    Dwarf_Die entry, child;
    if (scope->has_read_variables ||
        !SM_DWARF(dwarf, dwarf_offdie_b, dwarf->debug, scope->entry, true, &entry))
        return;
    reading read = {.unit = unit};
    read_frame_base(dwarf, scope, &read);
    scope->has_read_variables = true;
    scope->first_variable = unit->variables.count;

    for (child = SM_DWARF(dwarf, dwarf_child, entry, &child) ? child : NULL; child;
         child = sm_entry_next(dwarf, child)) {
        Dwarf_Half tag;
        if (SM_DWARF(dwarf, dwarf_tag, child, &tag) &&
            (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
            (read.name = sm_entry_name(dwarf, child)))
            each_expression(dwarf, child, DW_AT_location, note_pieces, &read);
    }
    scope->variable_count = unit->variables.count - scope->first_variable;
    dwarf_dealloc_die(entry);
}
