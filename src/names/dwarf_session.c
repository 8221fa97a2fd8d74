#include "names/dwarf_session.h"

#include <dlfcn.h>

/* By whether the file is a .dwo, which lacks some of them. */
#define BOTH(name)        \
    {                     \
        name, name ".dwo" \
    }
static const char *const wanted[SM_DWARF_SECTIONS - 1][2] = {
    BOTH(".debug_info"),        BOTH(".debug_abbrev"),   BOTH(".debug_str"),
    BOTH(".debug_str_offsets"), BOTH(".debug_line"),     BOTH(".debug_line_str"),
    BOTH(".debug_addr"),        BOTH(".debug_ranges"),   BOTH(".debug_rnglists"),
    BOTH(".debug_loc"),         BOTH(".debug_loclists"),
};

#ifdef DW_LIBDWARF_VERSION
typedef Dwarf_Unsigned section_index;
typedef Dwarf_Obj_Access_Section_a section_info;
typedef Dwarf_Small byte_order;
#define SECTION_INFO(text, bytes) ((section_info){.as_name = (text), .as_size = (bytes)})
#define BYTE_ORDER_OF(is_big) ((is_big) ? DW_END_big : DW_END_little)
#define FINISH(dwarf) dwarf_object_finish((dwarf)->debug)
#define CAN_TIE true
#else
typedef Dwarf_Half section_index;
typedef Dwarf_Obj_Access_Section section_info;
typedef Dwarf_Endianness byte_order;
#define SECTION_INFO(text, bytes) ((section_info){.name = (text), .size = (bytes)})
#define BYTE_ORDER_OF(is_big) ((is_big) ? DW_OBJECT_MSB : DW_OBJECT_LSB)
#define FINISH(dwarf) dwarf_object_finish((dwarf)->debug, &(dwarf)->error)
/* In the static libdwarf.a, this one function would make every user link libelf too. */
#pragma weak dwarf_set_tied_dbg
#define CAN_TIE (dwarf_set_tied_dbg != NULL)
#endif

static int get_section_info(void *data, section_index index, section_info *info, int *error)
{
    (void)error;
    const sm_dwarf *dwarf = data;
    *info = SECTION_INFO(dwarf->sections[index].name, dwarf->sections[index].contents.bytes.size);
    return DW_DLV_OK;
}

static int load_section(void *data, section_index index, Dwarf_Small **bytes, int *error)
{
    (void)error;
    *bytes = (Dwarf_Small *)((sm_dwarf *)data)->sections[index].contents.bytes.data;
    /* libdwarf asks for section 0 in place of one that is absent. */
    return index ? DW_DLV_OK : DW_DLV_NO_ENTRY;
}

static byte_order get_byte_order(void *data)
{
    return BYTE_ORDER_OF(((sm_dwarf *)data)->object->big_endian);
}

static Dwarf_Small get_word_size(void *data)
{
    return (Dwarf_Small)(((sm_dwarf *)data)->object->info.address_bits / 8);
}

static Dwarf_Unsigned get_section_count(void *data)
{
    return ((sm_dwarf *)data)->section_count;
}

#ifdef DW_LIBDWARF_VERSION
/* libdwarf holds sizes against this, and ours are decompressed. */
static Dwarf_Unsigned get_file_size(void *data)
{
    const sm_dwarf *dwarf = data;
    Dwarf_Unsigned size = dwarf->object->file.size;
    for (size_t i = 0; i < dwarf->section_count; i++)
        size += dwarf->sections[i].contents.bytes.size;
    return size;
}

static const Dwarf_Obj_Access_Methods_a methods = {.om_get_section_info = get_section_info,
                                                   .om_get_byte_order = get_byte_order,
                                                   .om_get_length_size = get_word_size,
                                                   .om_get_pointer_size = get_word_size,
                                                   .om_get_filesize = get_file_size,
                                                   .om_get_section_count = get_section_count,
                                                   .om_load_section = load_section};
#else
static const Dwarf_Obj_Access_Methods methods = {.get_section_info = get_section_info,
                                                 .get_byte_order = get_byte_order,
                                                 .get_length_size = get_word_size,
                                                 .get_pointer_size = get_word_size,
                                                 .get_section_count = get_section_count,
                                                 .load_section = load_section};
#endif

/* elfutils has a dwarf_attr too, and calling that one would crash. */
static bool is_shadowed(void)
{
    Dl_info shared, own;
    return dladdr((void *)dwarf_attr, &shared) && dladdr((void *)dwarf_object_init_b, &own) &&
           shared.dli_fbase != own.dli_fbase;
}

void sm_dwarf_open(sm_dwarf *dwarf, const sm_object *object)
{
    dwarf->object = object;
    dwarf->is_relocatable = object->info.is_relocatable;
    if (is_shadowed()) {
        sm_error_set(&dwarf->failure, SM_ERR_UNSUPPORTED, 0,
                     "elfutils' libdw hides libdwarf's functions in this process; load "
                     "libstackmap-inspect with RTLD_DEEPBIND");
        return;
    }
    dwarf->sections[dwarf->section_count++].name = "";
    bool is_split =
        !sm_object_debug_section(object, "info") && sm_object_debug_section(object, "info.dwo");
    for (size_t i = 0; i < SM_COUNT(wanted); i++) {
        const char *name = wanted[i][is_split];
        const sm_section *section = sm_object_debug_section(object, name + strlen(".debug_"));
        if (!section)
            continue;
        dwarf->sections[dwarf->section_count].name = name;
        sm_contents *contents = &dwarf->sections[dwarf->section_count++].contents;
        if (sm_section_contents(object, section, contents, &dwarf->failure) != SM_OK)
            return;
        dwarf->most_items += contents->bytes.size;
    }
    dwarf->access = (sm_dwarf_access){dwarf, &methods};
    if (!sm_dwarf_got(dwarf, dwarf_object_init_b(&dwarf->access, NULL, NULL, DW_GROUPNUMBER_ANY,
                                                 &dwarf->debug, &dwarf->error)))
        dwarf->debug = NULL;
}

bool sm_dwarf_tie(sm_dwarf *dwarf, sm_dwarf *other)
{
    return CAN_TIE &&
           sm_dwarf_got(dwarf, dwarf_set_tied_dbg(dwarf->debug, other->debug, &dwarf->error));
}

void sm_dwarf_share(sm_dwarf *dwarf, sm_dwarf *shared, const sm_object *object)
{
    sm_dwarf_open(shared, object);
    if (!sm_dwarf_is_sound(shared))
        dwarf->failure = shared->failure;
    else if (shared->debug && sm_dwarf_tie(dwarf, shared))
        dwarf->shared = shared;
}

void sm_dwarf_close(sm_dwarf *dwarf)
{
    if (dwarf->debug)
        FINISH(dwarf);
    for (size_t i = 0; i < dwarf->section_count; i++)
        free(dwarf->sections[i].contents.owned);
}

sm_bytes sm_dwarf_section(const sm_dwarf *dwarf, const char *name)
{
    for (size_t i = 0; i < dwarf->section_count; i++) {
        if (strcmp(dwarf->sections[i].name, name) == 0)
            return dwarf->sections[i].contents.bytes;
    }
    return (sm_bytes){0};
}

bool sm_dwarf_got(sm_dwarf *dwarf, int result)
{
    if (result == DW_DLV_ERROR && sm_dwarf_is_sound(dwarf))
        sm_error_set(&dwarf->failure, SM_ERR_MALFORMED, 0, "debug information: %s",
                     dwarf->error ? dwarf_errmsg(dwarf->error) : "libdwarf cannot read it");
    sm_dwarf_forgive(dwarf);
    return result == DW_DLV_OK;
}

void sm_dwarf_forgive(sm_dwarf *dwarf)
{
    if (dwarf->error)
        dwarf_dealloc_error(dwarf->debug, dwarf->error);
    dwarf->error = NULL;
}

bool sm_dwarf_count_item(sm_dwarf *dwarf)
{
    if (++dwarf->items_read > dwarf->most_items)
        sm_error_set(&dwarf->failure, SM_ERR_LIMIT, 0,
                     "debug information: its lists have more items than it has bytes");
    return sm_dwarf_is_sound(dwarf);
}

bool sm_dwarf_stored(sm_dwarf *dwarf, bool stored)
{
    if (!stored)
        sm_error_set(&dwarf->failure, SM_ERR_MEMORY, 0, "out of memory");
    return stored;
}
