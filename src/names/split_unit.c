#include "names/split_unit.h"

#include "object/mapped_file.h"

#include <limits.h>
#include <stdio.h>

static bool read_id(sm_dwarf *dwarf, Dwarf_Die entry, Dwarf_Sig8 *id)
{
    Dwarf_Half version, offset_size, address_size, extension_size;
    Dwarf_Bool is_info, is_split;
    Dwarf_Sig8 *found = NULL;
    Dwarf_Off offset;
    Dwarf_Unsigned size;
    if (!SM_DWARF(dwarf, dwarf_cu_header_basics, entry, &version, &is_info, &is_split, &offset_size,
                  &address_size, &extension_size, &found, &offset, &size) ||
        !found)
        return false;
    *id = *found;
    return true;
}

static bool open_root(sm_split_unit *unit, const char *path, sm_dwarf *linked, Dwarf_Die skeleton)
{
    sm_dwarf *dwarf = &unit->dwarf;
    if (sm_map_file(path, &unit->bytes, NULL) != SM_OK ||
        sm_object_create(sm_read_object, unit->bytes, &unit->object, NULL) != SM_OK)
        return false;
    sm_dwarf_open(dwarf, unit->object);
    /* Its addresses are the linked file's, and so are the marks of discarded code. */
    dwarf->is_relocatable = linked->is_relocatable;
    dwarf->most_items += linked->most_items;
    Dwarf_Unsigned next;
    Dwarf_Sig8 ours, theirs;
    return dwarf->debug && sm_dwarf_tie(dwarf, linked) &&
           SM_DWARF(dwarf, dwarf_next_cu_header_d, dwarf->debug, true, NULL, NULL, NULL, NULL, NULL,
                    NULL, &theirs, NULL, &next, NULL) &&
           SM_DWARF(dwarf, dwarf_siblingof_b, dwarf->debug, NULL, true, &unit->root) &&
           read_id(dwarf, unit->root, &theirs) && read_id(linked, skeleton, &ours) &&
           memcmp(&ours, &theirs, sizeof ours) == 0;
}

sm_split_unit *sm_split_unit_open(sm_dwarf *dwarf, Dwarf_Die skeleton)
{
    const char *name = sm_entry_text(dwarf, skeleton, DW_AT_dwo_name);
    name = name ? name : sm_entry_text(dwarf, skeleton, DW_AT_GNU_dwo_name);
    if (!name)
        return NULL;
    const char *folder = *name == '/' ? NULL : sm_entry_text(dwarf, skeleton, DW_AT_comp_dir);
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s%s", folder ? folder : "", folder ? "/" : "", name) >=
        PATH_MAX)
        return NULL;
    sm_split_unit *unit = calloc(1, sizeof *unit);
    if (sm_dwarf_stored(dwarf, unit) && open_root(unit, path, dwarf, skeleton))
        return unit;
    sm_split_unit_close(unit);
    return NULL;
}

void sm_split_unit_close(sm_split_unit *unit)
{
    if (!unit)
        return;
    sm_dwarf_close(&unit->dwarf);
    sm_object_destroy(unit->object);
    sm_unmap_file(unit->bytes);
    free(unit);
}
