#include "names/dwarf_entry.h"

/* An inlined call refers to its function, which may refer to a declaration. */
#define MOST_REFERENCES 8

uint64_t sm_entry_number(sm_dwarf *dwarf, Dwarf_Die entry, Dwarf_Half attribute)
{
    Dwarf_Attribute found;
    Dwarf_Half form;
    Dwarf_Unsigned number;
    Dwarf_Signed constant;
    if (!SM_DWARF(dwarf, dwarf_attr, entry, attribute, &found))
        return 0;
    /* gcc uses this form, which libdwarf 20210528 gives only as signed. */
    if (SM_DWARF(dwarf, dwarf_whatform, found, &form) && form == DW_FORM_implicit_const)
        number = SM_DWARF(dwarf, dwarf_formsdata, found, &constant) ? (uint64_t)constant : 0;
    else if (!SM_DWARF(dwarf, dwarf_formudata, found, &number))
        number = 0;
    dwarf_dealloc_attribute(found);
    return number;
}

/* An entry, and the file that it is in. */
typedef struct placed_entry {
    sm_dwarf *dwarf;
    Dwarf_Die entry;
} placed_entry;

/* `*holder` is the file that has the value. dwz moves strings and entries to a shared one. */
static Dwarf_Attribute find_attribute(placed_entry at, Dwarf_Half attribute, sm_dwarf **holder)
{
    Dwarf_Attribute found;
    Dwarf_Half form;
    if (!SM_DWARF(at.dwarf, dwarf_attr, at.entry, attribute, &found))
        return NULL;
    if (SM_DWARF(at.dwarf, dwarf_whatform, found, &form) && form != DW_FORM_ref_sig8 &&
        form != DW_FORM_strp_sup && form != DW_FORM_ref_sup4 && form != DW_FORM_ref_sup8) {
        bool is_shared = form == DW_FORM_GNU_strp_alt || form == DW_FORM_GNU_ref_alt;
        if ((*holder = is_shared ? at.dwarf->shared : at.dwarf))
            return found;
    }
    dwarf_dealloc_attribute(found);
    return NULL;
}

static const char *text_of(placed_entry at, Dwarf_Half attribute)
{
    sm_dwarf *holder;
    Dwarf_Attribute found = find_attribute(at, attribute, &holder);
    char *text;
    if (!found)
        return NULL;
    bool is_text = SM_DWARF(at.dwarf, dwarf_formstring, found, &text);
    dwarf_dealloc_attribute(found);
    return is_text ? text : NULL;
}

const char *sm_entry_text(sm_dwarf *dwarf, Dwarf_Die entry, Dwarf_Half attribute)
{
    return text_of((placed_entry){dwarf, entry}, attribute);
}

static placed_entry origin_of(placed_entry at)
{
    placed_entry origin = {0};
    Dwarf_Attribute found = find_attribute(at, DW_AT_abstract_origin, &origin.dwarf);
    found = found ? found : find_attribute(at, DW_AT_specification, &origin.dwarf);
    if (!found)
        return origin;
    Dwarf_Off offset;
    if (!SM_DWARF(at.dwarf, dwarf_global_formref, found, &offset) ||
        !SM_DWARF(origin.dwarf, dwarf_offdie_b, origin.dwarf->debug, offset, true, &origin.entry))
        origin.entry = NULL;
    dwarf_dealloc_attribute(found);
    return origin;
}

const char *sm_entry_name(sm_dwarf *dwarf, Dwarf_Die entry)
{
    const char *linkage = NULL;
    const char *plain = NULL;
    placed_entry at = {dwarf, entry};
    for (int followed = 0; at.entry; followed++) {
        linkage = text_of(at, DW_AT_linkage_name);
        linkage = linkage ? linkage : text_of(at, DW_AT_MIPS_linkage_name);
        plain = plain ? plain : text_of(at, DW_AT_name);
        placed_entry origin =
            linkage || followed == MOST_REFERENCES ? (placed_entry){0} : origin_of(at);
        if (at.entry != entry)
            dwarf_dealloc_die(at.entry);
        at = origin;
    }
    return linkage ? linkage : plain;
}

typedef struct range_sink {
    sm_dwarf *dwarf;
    sm_intervals *ranges;
    size_t value;
} range_sink;

static void add_range(const range_sink *sink, uint64_t start, uint64_t end)
{
    if (sm_dwarf_count_item(sink->dwarf) && !sm_dwarf_was_discarded(sink->dwarf, start))
        sm_dwarf_stored(sink->dwarf, sm_intervals_add(sink->ranges, start, end, sink->value));
}

static void add_old_list(const range_sink *sink, Dwarf_Die entry, uint64_t offset, uint64_t base)
{
    sm_dwarf *dwarf = sink->dwarf;
    Dwarf_Ranges *list;
    Dwarf_Signed count;
    Dwarf_Off real_offset;
    Dwarf_Unsigned bytes;
    if (!SM_DWARF(dwarf, dwarf_get_ranges_b, dwarf->debug, offset, entry, &real_offset, &list,
                  &count, &bytes))
        return;
    for (Dwarf_Signed i = 0; i < count; i++) {
        if (list[i].dwr_type == DW_RANGES_ADDRESS_SELECTION)
            base = list[i].dwr_addr2;
        else if (list[i].dwr_type == DW_RANGES_ENTRY)
            add_range(sink, base + list[i].dwr_addr1, base + list[i].dwr_addr2);
    }
    dwarf_dealloc_ranges(dwarf->debug, list, count);
}

static void add_new_list(const range_sink *sink, Dwarf_Attribute attribute, Dwarf_Half form,
                         uint64_t which)
{
    sm_dwarf *dwarf = sink->dwarf;
    Dwarf_Rnglists_Head list;
    Dwarf_Unsigned count, offset;
    if (!SM_DWARF(dwarf, dwarf_rnglists_get_rle_head, attribute, form, which, &list, &count,
                  &offset))
        return;
    for (Dwarf_Unsigned i = 0; i < count; i++) {
        unsigned length, kind;
        Dwarf_Unsigned raw[2], start, end;
        Dwarf_Bool unavailable;
        if (SM_DWARF(dwarf, dwarf_get_rnglists_entry_fields_a, list, i, &length, &kind, &raw[0],
                     &raw[1], &unavailable, &start, &end) &&
            !unavailable && kind != DW_RLE_end_of_list && kind != DW_RLE_base_address &&
            kind != DW_RLE_base_addressx)
            add_range(sink, start, end);
    }
    dwarf_dealloc_rnglists_head(list);
}

static void add_list(const range_sink *sink, Dwarf_Die entry, Dwarf_Attribute attribute,
                     uint64_t base)
{
    sm_dwarf *dwarf = sink->dwarf;
    Dwarf_Half version, offset_size, form;
    Dwarf_Unsigned which;
    if (dwarf_get_version_of_die(entry, &version, &offset_size) != DW_DLV_OK ||
        !SM_DWARF(dwarf, dwarf_whatform, attribute, &form) ||
        !(form == DW_FORM_sec_offset ? SM_DWARF(dwarf, dwarf_global_formref, attribute, &which)
                                     : SM_DWARF(dwarf, dwarf_formudata, attribute, &which)))
        return;
    if (version >= 5)
        add_new_list(sink, attribute, form, which);
    else
        add_old_list(sink, entry, which, base);
}

void sm_entry_ranges(sm_dwarf *dwarf, Dwarf_Die entry, uint64_t base, sm_intervals *ranges,
                     size_t value)
{
    range_sink sink = {dwarf, ranges, value};
    Dwarf_Attribute list;
    Dwarf_Addr low, high;
    Dwarf_Half form;
    enum Dwarf_Form_Class class;
    if (SM_DWARF(dwarf, dwarf_attr, entry, DW_AT_ranges, &list)) {
        add_list(&sink, entry, list, base);
        dwarf_dealloc_attribute(list);
    } else if (SM_DWARF(dwarf, dwarf_lowpc, entry, &low) &&
               SM_DWARF(dwarf, dwarf_highpc_b, entry, &high, &form, &class)) {
        add_range(&sink, low, class == DW_FORM_CLASS_CONSTANT ? low + high : high);
    }
}

Dwarf_Die sm_entry_next(sm_dwarf *dwarf, Dwarf_Die entry)
{
    Dwarf_Die sibling;
    bool exists = SM_DWARF(dwarf, dwarf_siblingof_b, dwarf->debug, entry, true, &sibling);
    dwarf_dealloc_die(entry);
    return exists ? sibling : NULL;
}
