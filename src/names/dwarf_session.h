/*
 * libdwarf, fed with sections that we have read, so that every object format and container works
 * with every release of it. This also holds all that differs between 20210528 and 0.9 or later.
 */
#ifndef SM_NAMES_DWARF_SESSION_H
#define SM_NAMES_DWARF_SESSION_H

#include "object/object.h"

#include <dwarf.h>
#include <libdwarf.h>

#ifdef DW_LIBDWARF_VERSION
typedef Dwarf_Obj_Access_Interface_a sm_dwarf_access;
#define SM_DWARF_STARTS_IN_FILE_0 false
#else
#define SM_DWARF_STARTS_IN_FILE_0 true
typedef Dwarf_Obj_Access_Interface sm_dwarf_access;
#define dwarf_dealloc_ranges dwarf_ranges_dealloc
#define dwarf_dealloc_loc_head_c dwarf_loc_head_c_dealloc
#endif

#define SM_DWARF_SECTIONS 12

/* It must not move once it is open. */
typedef struct sm_dwarf {
    const sm_object *object;
    struct sm_dwarf *shared; /* The file that dwz made, or NULL. */
    bool is_relocatable;
    Dwarf_Debug debug;
    Dwarf_Error error; /* For each call to fill. */
    sm_error failure;  /* The first. After one, nothing more is read. */
    uint64_t items_read, most_items;

    sm_dwarf_access access;
    size_t section_count;
    struct {
        const char *name;
        sm_contents contents;
    } sections[SM_DWARF_SECTIONS];
} sm_dwarf;

/* `dwarf` starts zeroed, and must be closed whatever `failure` then says. */
void sm_dwarf_open(sm_dwarf *dwarf, const sm_object *object);
void sm_dwarf_close(sm_dwarf *dwarf);

/* Has libdwarf look in `other` for what `dwarf` leaves out. */
bool sm_dwarf_tie(sm_dwarf *dwarf, sm_dwarf *other);

/* Opens `shared` for the strings and entries that dwz moved there. Close it after `dwarf`. */
void sm_dwarf_share(sm_dwarf *dwarf, sm_dwarf *shared, const sm_object *object);

/* Empty if there is none. */
sm_bytes sm_dwarf_section(const sm_dwarf *dwarf, const char *name);

/* Whether a libdwarf call found what it was asked for. Notes an error in `failure`. */
bool sm_dwarf_got(sm_dwarf *dwarf, int result);

/* Drops the last call's error, if it had one. */
void sm_dwarf_forgive(sm_dwarf *dwarf);

/* Counts an item of a list. Many entries can name one long list, so there is a limit. */
bool sm_dwarf_count_item(sm_dwarf *dwarf);

/* Notes that an allocation failed, if it did. */
bool sm_dwarf_stored(sm_dwarf *dwarf, bool stored);

static inline bool sm_dwarf_is_sound(const sm_dwarf *dwarf)
{
    return dwarf->failure.status == SM_OK;
}

#endif
