/* The attributes of a debugging entry. What is absent or unreadable is 0, NULL or empty. */
#ifndef SM_NAMES_DWARF_ENTRY_H
#define SM_NAMES_DWARF_ENTRY_H

#include "base/intervals.h"
#include "names/dwarf_session.h"

/* Calls a libdwarf function that takes an error last, unless something has failed already. */
#define SM_DWARF(dwarf, function, ...) \
    (sm_dwarf_is_sound(dwarf) && sm_dwarf_got(dwarf, function(__VA_ARGS__, &(dwarf)->error)))

uint64_t sm_entry_number(sm_dwarf *dwarf, Dwarf_Die entry, Dwarf_Half attribute);
const char *sm_entry_text(sm_dwarf *dwarf, Dwarf_Die entry, Dwarf_Half attribute);

/* Its linkage name or else its plain one, from the entries that it refers to if need be. */
const char *sm_entry_name(sm_dwarf *dwarf, Dwarf_Die entry);

/* Adds the code that the entry covers. `base` is its unit's low address. */
void sm_entry_ranges(sm_dwarf *dwarf, Dwarf_Die entry, uint64_t base, sm_intervals *ranges,
                     size_t value);

/* Frees the entry, and returns its next sibling or NULL. */
Dwarf_Die sm_entry_next(sm_dwarf *dwarf, Dwarf_Die entry);

/* A linker gives discarded code an address at either end of memory. */
static inline bool sm_dwarf_was_discarded(const sm_dwarf *dwarf, uint64_t address)
{
    return !dwarf->is_relocatable && (address <= 1 || address >= UINT64_MAX - 1);
}

#endif
