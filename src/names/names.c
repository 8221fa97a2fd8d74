#include "base/options.h"
#include "names/callees.h"
#include "names/debug_file.h"
#include "names/units.h"

struct sm_names {
    const sm_object *object;
    sm_debug_file separate, shared;
    sm_symbols symbols, globals;
    bool has_read_globals;
    sm_intervals extents;
    sm_imports imports;
    bool has_opened_units;
    sm_units units;
    sm_source_line lines[SM_DEEPEST_SCOPE + 1];
};

static int by_address_then_rank(const void *left, const void *right)
{
    const sm_symbol *a = left;
    const sm_symbol *b = right;
    if (a->address != b->address)
        return SM_COMPARE(a->address, b->address);
    return a->rank != b->rank ? SM_COMPARE(b->rank, a->rank)
                              : strncmp(sm_symbol_name(a), sm_symbol_name(b), 256);
}

/* A symbol without a size reaches to the next one, unless it is a label inside a function. */
static sm_status index_symbols(sm_names *names, sm_error *err)
{
    SM_SORT(&names->symbols, by_address_then_rank);
    const sm_symbol *symbols = names->symbols.items;
    uint64_t sized_end = 0;
    for (size_t i = 0, next = 0; i < names->symbols.count; i = next) {
        uint64_t start = symbols[i].address;
        while (next < names->symbols.count && symbols[next].address == start)
            next++;
        const sm_section *section = sm_object_code_section(names->object, start);
        if (!section || (!symbols[i].size && start < sized_end))
            continue;
        uint64_t end = section->address + section->size;
        if (symbols[i].size)
            sized_end = sm_max(sized_end, end = start + symbols[i].size);
        else if (next < names->symbols.count)
            end = sm_min(end, symbols[next].address);
        if (!sm_intervals_add(&names->extents, start, end, i))
            return SM_OUT_OF_MEMORY(err);
    }
    sm_intervals_seal(&names->extents);
    return SM_OK;
}

static sm_status read_symbols(sm_names *names, sm_error *err)
{
    const sm_object *objects[] = {names->object, names->separate.object};
    for (size_t i = 0; i < SM_COUNT(objects); i++) {
        if (objects[i] && objects[i]->format)
            SM_TRY(objects[i]->format->list_symbols(objects[i], &names->symbols, err));
    }
    return index_symbols(names, err);
}

sm_status sm_names_open(const sm_object *object, const sm_names_options *options, sm_names **out,
                        sm_error *err)
{
    *out = NULL;
    sm_names_options ours;
    SM_TRY(sm_options_copy(&ours, sizeof ours, options, err));
    sm_names *names = calloc(1, sizeof *names);
    if (!names)
        return SM_OUT_OF_MEMORY(err);
    names->object = object;
    if (!sm_object_debug_section(object, "info"))
        sm_debug_file_find(&names->separate, object, &ours);
    const sm_debug_file *separate = &names->separate;
    sm_debug_file_find_shared(&names->shared, separate->object ? separate->object : object,
                              separate->object ? separate->path : ours.path, &ours);

    sm_status status = read_symbols(names, err);
    if (status == SM_OK)
        *out = names;
    else
        sm_names_close(names);
    return status;
}

void sm_names_close(sm_names *names)
{
    if (!names)
        return;
    sm_units_close(&names->units);
    sm_debug_file_close(&names->separate);
    sm_debug_file_close(&names->shared);
    free(names->symbols.items);
    free(names->globals.items);
    free(names->extents.items);
    free(names->imports.slots.items);
    free(names);
}

const char *sm_names_symbol_at(const sm_names *names, uint64_t address, uint64_t *start)
{
    const sm_interval *extent = sm_intervals_find(&names->extents, address);
    *start = extent ? extent->span.start : 0;
    return extent ? sm_symbol_name(&names->symbols.items[extent->value]) : NULL;
}

static int at_or_before(const void *address, const void *symbol)
{
    return ((const sm_symbol *)symbol)->address <= *(const uint64_t *)address;
}

sm_status sm_names_global_at(sm_names *names, uint64_t address, const char **symbol,
                             uint64_t *start, sm_error *err)
{
    sm_symbols *globals = &names->globals;
    if (!names->has_read_globals) {
        SM_TRY(sm_elf_list_globals(names->object, globals, err));
        if (names->separate.object)
            SM_TRY(sm_elf_list_globals(names->separate.object, globals, err));
        SM_SORT(globals, by_address_then_rank);
        names->has_read_globals = true;
    }
    size_t passed =
        sm_lower_bound(&address, globals->items, globals->count, sizeof(sm_symbol), at_or_before);
    const sm_symbol *found = passed ? &globals->items[passed - 1] : NULL;
    *start = found ? found->address : 0;
    *symbol = found && address - found->address < found->size ? sm_symbol_name(found) : NULL;
    return SM_OK;
}

sm_status sm_names_callee_at(sm_names *names, uint64_t return_address, const char **symbol,
                             sm_error *err)
{
    uint64_t address, start;
    *symbol = sm_find_callee(&names->imports, names->object, return_address, &address);
    const char *own = address ? sm_names_symbol_at(names, address, &start) : NULL;
    if (own && start == address)
        *symbol = own;
    return names->imports.is_out_of_memory ? SM_OUT_OF_MEMORY(err) : SM_OK;
}

/* `*unit` is NULL if none covers the address. */
static sm_status find_unit(sm_names *names, uint64_t address, sm_unit **unit, sm_error *err)
{
    const sm_object *holder = names->separate.object ? names->separate.object : names->object;
    if (!names->has_opened_units && sm_object_debug_section(holder, "info"))
        sm_units_open(&names->units, holder, names->shared.object);
    names->has_opened_units = true;
    *unit = sm_units_find(&names->units, address);
    const sm_dwarf *dwarf = &names->units.dwarf;
    return sm_dwarf_is_sound(dwarf) ? SM_OK : sm_error_copy(err, &dwarf->failure);
}

sm_status sm_names_lines_at(sm_names *names, uint64_t address, const sm_source_line **lines,
                            size_t *count, sm_error *err)
{
    sm_unit *unit;
    *lines = names->lines;
    *count = 0;
    SM_TRY(find_unit(names, address, &unit, err));
    if (!unit)
        return SM_OK;

    sm_source_line line = {0};
    const sm_interval *range = sm_intervals_find(&unit->row_ranges, address);
    if (range) {
        const sm_line_row *row = &unit->rows.items[range->value];
        line = (sm_source_line){NULL, sm_unit_file(unit, row->file), row->line, row->column};
    }
    for (const sm_scope *scope = sm_unit_scope(unit, address); scope;
         scope = sm_scope_parent(unit, scope)) {
        if (scope->tag == DW_TAG_lexical_block)
            continue;
        line.function = scope->name;
        if (scope->tag == DW_TAG_subprogram)
            break;
        names->lines[(*count)++] = line;
        line = (sm_source_line){NULL, sm_unit_file(unit, scope->call_file), scope->call_line,
                                scope->call_column};
    }
    uint64_t start;
    if (line.file || line.function || *count) {
        line.function = line.function ? line.function : sm_names_symbol_at(names, address, &start);
        names->lines[(*count)++] = line;
    }
    return SM_OK;
}

sm_status sm_names_variables_at(sm_names *names, uint64_t address, sm_variables *found,
                                sm_error *err)
{
    sm_dwarf *dwarf = &names->units.dwarf;
    sm_unit *unit;
    found->count = 0;
    SM_TRY(find_unit(names, address, &unit, err));
    for (sm_scope *scope = unit ? sm_unit_scope(unit, address) : NULL; scope;
         scope = sm_scope_parent(unit, scope)) {
        sm_scope_read_variables(unit->split ? &unit->split->dwarf : dwarf, unit, scope);
        for (size_t i = 0; i < scope->variable_count; i++) {
            const sm_variable *variable = &unit->variables.items[scope->first_variable + i];
            if (address >= variable->start && address < variable->end &&
                !SM_APPEND(found, *variable))
                return SM_OUT_OF_MEMORY(err);
        }
    }
    return sm_dwarf_is_sound(dwarf) ? SM_OK : sm_error_copy(err, &dwarf->failure);
}
