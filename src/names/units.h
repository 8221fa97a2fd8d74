/* Compilation units by address. Each is read into sorted tables when it is first asked about. */
#ifndef SM_NAMES_UNITS_H
#define SM_NAMES_UNITS_H

#include "names/dwarf_entry.h"
#include "names/names.h"
#include "names/split_unit.h"

#define SM_DEEPEST_SCOPE 256

/* A function, an inlined call, or a block. */
typedef struct sm_scope {
    Dwarf_Off entry;
    Dwarf_Half tag;
    size_t parent; /* Its index plus one, or 0. */
    const char *name;
    uint32_t call_file, call_line, call_column;
    bool has_read_variables;
    size_t first_variable, variable_count;
} sm_scope;

typedef struct sm_line_row {
    uint32_t file, line, column;
} sm_line_row;

typedef struct sm_unit {
    Dwarf_Off entry;
    uint64_t base;
    bool is_read;
    sm_split_unit *split; /* If it is not NULL, the scopes are its entries. */
    SM_VECTOR(sm_scope) scopes;
    sm_intervals scope_ranges;
    SM_VECTOR(sm_line_row) rows;
    sm_intervals row_ranges;
    sm_variables variables;
    char **files;
    Dwarf_Signed file_count;
    uint32_t first_file; /* The number of `files[0]`. */
} sm_unit;

typedef struct sm_units {
    sm_dwarf dwarf, shared;
    SM_VECTOR(sm_unit) all;
    sm_intervals ranges;
} sm_units;

/* `units` starts zeroed. A failure is left in its `dwarf`, by this and by a find. */
void sm_units_open(sm_units *units, const sm_object *object, const sm_object *shared);
void sm_units_close(sm_units *units);

/* NULL if no unit covers the address. */
sm_unit *sm_units_find(sm_units *units, uint64_t address);

/* Adds the scope's own variables to the unit's, unless they are there. */
void sm_scope_read_variables(sm_dwarf *dwarf, sm_unit *unit, sm_scope *scope);

/* For a DWARF 5 line table at this offset, whose rows are read. */
void sm_unit_mend_default_files(const sm_dwarf *dwarf, sm_unit *unit, uint64_t offset);

static inline const char *sm_unit_file(const sm_unit *unit, uint32_t number)
{
    uint32_t index = number - unit->first_file;
    return index < unit->file_count ? unit->files[index] : NULL;
}

/* The innermost scope around an address, or NULL. */
static inline sm_scope *sm_unit_scope(const sm_unit *unit, uint64_t address)
{
    const sm_interval *range = sm_intervals_find(&unit->scope_ranges, address);
    return range ? &unit->scopes.items[range->value] : NULL;
}

static inline sm_scope *sm_scope_parent(const sm_unit *unit, const sm_scope *scope)
{
    return scope->parent && scope->tag != DW_TAG_subprogram ? &unit->scopes.items[scope->parent - 1]
                                                            : NULL;
}

#endif
