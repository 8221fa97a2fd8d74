#include "names/units.h"

static void note_unit(sm_units *units)
{
    sm_dwarf *dwarf = &units->dwarf;
    Dwarf_Die entry;
    sm_unit unit = {0};
    Dwarf_Addr base;
    if (!SM_DWARF(dwarf, dwarf_siblingof_b, dwarf->debug, NULL, true, &entry))
        return;
    unit.base = SM_DWARF(dwarf, dwarf_lowpc, entry, &base) ? base : 0;
    if (SM_DWARF(dwarf, dwarf_dieoffset, entry, &unit.entry) &&
        sm_dwarf_stored(dwarf, SM_APPEND(&units->all, unit)))
        sm_entry_ranges(dwarf, entry, unit.base, &units->ranges, units->all.count - 1);
    dwarf_dealloc_die(entry);
}

void sm_units_open(sm_units *units, const sm_object *object, const sm_object *shared)
{
    sm_dwarf *dwarf = &units->dwarf;
    sm_dwarf_open(dwarf, object);
    if (shared && dwarf->debug)
        sm_dwarf_share(dwarf, &units->shared, shared);
    Dwarf_Unsigned next;
    Dwarf_Sig8 signature;
    while (dwarf->debug && SM_DWARF(dwarf, dwarf_next_cu_header_d, dwarf->debug, true, NULL, NULL,
                                    NULL, NULL, NULL, NULL, &signature, NULL, &next, NULL))
        note_unit(units);
    sm_intervals_seal(&units->ranges);
}

void sm_units_close(sm_units *units)
{
    for (size_t i = 0; i < units->all.count; i++) {
        sm_unit *unit = &units->all.items[i];
        sm_split_unit_close(unit->split);
        free(unit->scopes.items);
        free(unit->scope_ranges.items);
        free(unit->variables.items);
        free(unit->rows.items);
        free(unit->row_ranges.items);
    }
    free(units->all.items);
    free(units->ranges.items);
    sm_dwarf_close(&units->dwarf);
    sm_dwarf_close(&units->shared);
}

/* Returns the parent of the entry's children. */
static size_t note_scope(sm_dwarf *dwarf, sm_unit *unit, Dwarf_Die entry, size_t parent)
{
    sm_scope scope = {.parent = parent};
    if (!SM_DWARF(dwarf, dwarf_tag, entry, &scope.tag) ||
        (scope.tag != DW_TAG_subprogram && scope.tag != DW_TAG_inlined_subroutine &&
         scope.tag != DW_TAG_lexical_block) ||
        !SM_DWARF(dwarf, dwarf_dieoffset, entry, &scope.entry) ||
        !sm_dwarf_stored(dwarf, SM_RESERVE(&unit->scopes, 1)))
        return parent;
    size_t ranges = unit->scope_ranges.count;
    sm_entry_ranges(dwarf, entry, unit->base, &unit->scope_ranges, unit->scopes.count);
    if (unit->scope_ranges.count == ranges)
        return parent;

    if (scope.tag != DW_TAG_lexical_block)
        scope.name = sm_entry_name(dwarf, entry);
    if (scope.tag == DW_TAG_inlined_subroutine) {
        scope.call_file = (uint32_t)sm_entry_number(dwarf, entry, DW_AT_call_file);
        scope.call_line = (uint32_t)sm_entry_number(dwarf, entry, DW_AT_call_line);
        scope.call_column = (uint32_t)sm_entry_number(dwarf, entry, DW_AT_call_column);
    }
    unit->scopes.items[unit->scopes.count++] = scope;
    return unit->scopes.count;
}

static void read_scopes(sm_dwarf *dwarf, sm_unit *unit, Dwarf_Die root)
{
    struct {
        Dwarf_Die entry;
        size_t parent;
    } path[SM_DEEPEST_SCOPE] = {0};
    size_t depth = SM_DWARF(dwarf, dwarf_child, root, &path[0].entry);
    while (depth) {
        Dwarf_Die child;
        size_t scope = note_scope(dwarf, unit, path[depth - 1].entry, path[depth - 1].parent);
        if (depth == SM_DEEPEST_SCOPE)
            sm_error_set(&dwarf->failure, SM_ERR_LIMIT, 0,
                         "debug information: entries nest %d deep", SM_DEEPEST_SCOPE);
        else if (SM_DWARF(dwarf, dwarf_child, path[depth - 1].entry, &child)) {
            path[depth].entry = child;
            path[depth++].parent = scope;
            continue;
        }
        while (depth && !(path[depth - 1].entry = sm_entry_next(dwarf, path[depth - 1].entry)))
            depth--;
    }
    sm_intervals_seal(&unit->scope_ranges);
}

static void read_split_scopes(sm_dwarf *dwarf, sm_unit *unit)
{
    sm_dwarf *split = &unit->split->dwarf;
    read_scopes(split, unit, unit->split->root);
    if (!sm_dwarf_is_sound(split))
        dwarf->failure = split->failure;
}

static void note_rows(sm_dwarf *dwarf, sm_unit *unit, Dwarf_Line *lines, Dwarf_Signed count)
{
    bool in_sequence = false, discarded = false;
    Dwarf_Addr last = 0;
    for (Dwarf_Signed i = 0; i < count; i++) {
        Dwarf_Addr address;
        Dwarf_Unsigned file, line, column;
        Dwarf_Bool ends;
        if (!SM_DWARF(dwarf, dwarf_lineaddr, lines[i], &address) ||
            !SM_DWARF(dwarf, dwarf_line_srcfileno, lines[i], &file) ||
            !SM_DWARF(dwarf, dwarf_lineno, lines[i], &line) ||
            !SM_DWARF(dwarf, dwarf_lineoff_b, lines[i], &column) ||
            !SM_DWARF(dwarf, dwarf_lineendsequence, lines[i], &ends))
            return;
        if (!in_sequence)
            discarded = sm_dwarf_was_discarded(dwarf, address);
        else if (!discarded)
            sm_dwarf_stored(
                dwarf, sm_intervals_add(&unit->row_ranges, last, address, unit->rows.count - 1));
        sm_line_row row = {(uint32_t)file, (uint32_t)line, (uint32_t)column};
        sm_dwarf_stored(dwarf, SM_APPEND(&unit->rows, row));
        in_sequence = !ends;
        last = address;
    }
}

static void read_lines(sm_dwarf *dwarf, sm_unit *unit, Dwarf_Die root)
{
    Dwarf_Unsigned version, offset;
    Dwarf_Small table_count;
    Dwarf_Line_Context table;
    Dwarf_Line *lines;
    Dwarf_Signed count;
    if (!SM_DWARF(dwarf, dwarf_srclines_b, root, &version, &table_count, &table))
        return;
    if (SM_DWARF(dwarf, dwarf_srclines_from_linecontext, table, &lines, &count))
        note_rows(dwarf, unit, lines, count);
    if (SM_DWARF_STARTS_IN_FILE_0 && version >= 5 &&
        SM_DWARF(dwarf, dwarf_srclines_table_offset, table, &offset))
        sm_unit_mend_default_files(dwarf, unit, offset);
    dwarf_srclines_dealloc_b(table);
    sm_intervals_seal(&unit->row_ranges);

    unit->first_file = version < 5;
    if (!SM_DWARF(dwarf, dwarf_srcfiles, root, &unit->files, &unit->file_count))
        unit->file_count = 0;
    /* libdwarf puts this in a path where it lacks a string. */
    if (unit->file_count && !dwarf->shared && strstr(unit->files[0], "<DW_FORM_"))
        sm_error_set(&dwarf->failure, SM_ERR_IO, 0,
                     "debug information: its paths are in the shared file that .gnu_debugaltlink "
                     "names, which is missing or of another build");
}

sm_unit *sm_units_find(sm_units *units, uint64_t address)
{
    sm_dwarf *dwarf = &units->dwarf;
    const sm_interval *range = sm_intervals_find(&units->ranges, address);
    sm_unit *unit = range ? &units->all.items[range->value] : NULL;
    Dwarf_Die root;
    if (unit && !unit->is_read &&
        SM_DWARF(dwarf, dwarf_offdie_b, dwarf->debug, unit->entry, true, &root)) {
        unit->is_read = true;
        unit->split = sm_split_unit_open(dwarf, root);
        if (unit->split)
            read_split_scopes(dwarf, unit);
        else
            read_scopes(dwarf, unit, root);
        read_lines(dwarf, unit, root);
        dwarf_dealloc_die(root);
    }
    return sm_dwarf_is_sound(dwarf) ? unit : NULL;
}
