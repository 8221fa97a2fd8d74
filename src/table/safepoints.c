#include "table/safepoints.h"

sm_status sm_safepoints_add_part(sm_safepoints *all, const sm_table *table, uint64_t base,
                                 sm_error *err)
{
    sm_part *part = &all->parts[all->part_count++];
    *part = (sm_part){sm_table_view_at(table, base), table, .sites = sm_table_sites(table)};
    all->count += table->safepoint_count;
    all->layout_count += table->layout_count;
    all->site_count += table->site_count;
    sm_call_rule *rules;
    sm_status status = sm_table_unpack_rules(table, &rules, err);
    part->view.rules = rules;
    return status;
}

static int after_part(const void *address, const void *part)
{
    uint64_t last = ((const sm_part *)part)->view.base + SM_TABLE_SPAN;
    return *(const uint64_t *)address > last ? 1 : -1;
}

/* The number of the first part that ends at or after the address. */
static size_t first_part_from(const sm_safepoints *all, uint64_t address)
{
    return sm_lower_bound(&address, all->parts, all->part_count, sizeof *all->parts, after_part);
}

const sm_part *sm_safepoints_part(const sm_safepoints *all, sm_return_address address)
{
    size_t at = first_part_from(all, address.value);
    return at < all->part_count && address.value - all->parts[at].view.base - 1 < SM_TABLE_SPAN
               ? &all->parts[at]
               : NULL;
}

bool sm_safepoints_in_function(const sm_safepoints *all, uint64_t start, uint64_t end)
{
    for (size_t at = first_part_from(all, start); at < all->part_count; at++) {
        uint64_t first = all->parts[at].view.base + 1;
        if (first > end)
            break;
        if (sm_key_set_meets(sm_table_functions(all->parts[at].table),
                             start < first ? 0 : start - first + 1, end - first + 1))
            return true;
    }
    return false;
}

bool sm_safepoints_site(const sm_safepoints *all, sm_return_address address, sm_site_record *site)
{
    const sm_part *part = all->site_count ? sm_safepoints_part(all, address) : NULL;
    return part && sm_sites_statepoint(part->sites, address.value - part->view.base, site);
}

static bool read_layout(const sm_safepoints *all, const sm_arch *arch, sm_return_address address,
                        sm_layout *layout)
{
    const sm_part *part = sm_safepoints_part(all, address);
    sm_entry entry = part ? sm_table_find(&part->view, address) : 0;
    if (entry)
        sm_layout_read(layout, arch, &part->view, entry);
    return entry;
}

static bool agree_at(const sm_safepoints *a, const sm_safepoints *b, const sm_arch *arch,
                     sm_return_address address)
{
    sm_layout layouts[2];
    sm_site_record sites[2];
    int found =
        read_layout(a, arch, address, &layouts[0]) + read_layout(b, arch, address, &layouts[1]);
    if (found < 2)
        return found == 0;
    found = sm_safepoints_site(a, address, &sites[0]) + sm_safepoints_site(b, address, &sites[1]);
    return sm_layouts_are_equal(&layouts[0], &layouts[1]) &&
           (found == 0 || (found == 2 && sm_sites_agree(a->lent, &sites[0], b->lent, &sites[1])));
}

/* Goes by the addresses of the function, or by the entries of `a` if those are fewer. */
static bool is_within(const sm_safepoints *a, const sm_safepoints *b, const sm_arch *arch,
                      uint64_t start, uint64_t end)
{
    if (end - start <= a->count) {
        while (start < end && agree_at(a, b, arch, (sm_return_address){start + 1}))
            start++;
        return start == end;
    }
    for (const sm_part *part = a->parts; part < a->parts + a->part_count; part++) {
        for (size_t slot = 0; slot < sm_table_slot_count(&part->view); slot++) {
            uint32_t key = sm_entry_key(sm_load_entry(&part->view.slots[slot]));
            sm_return_address address = {part->view.base + key};
            if (key && address.value > start && address.value <= end &&
                !agree_at(a, b, arch, address))
                return false;
        }
    }
    return true;
}

bool sm_safepoints_agree(const sm_safepoints *a, const sm_safepoints *b, const sm_arch *arch,
                         uint64_t start, uint64_t end)
{
    return (!a->count || is_within(a, b, arch, start, end)) &&
           (!b->count || is_within(b, a, arch, start, end));
}

sm_status sm_safepoints_reserve_arrays(sm_safepoints *all, sm_error *err)
{
    size_t words = 0;
    for (size_t i = 0; i < all->part_count; i++) {
        const sm_table *table = all->parts[i].table;
        all->parts[i].first_array_word = words;
        words += (size_t)table->root_array_words + table->site_array_words;
    }
    return sm_reserve(&all->arrays, words) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

size_t sm_safepoints_bytes(const sm_safepoints *all)
{
    size_t bytes = all->part_count * sizeof(sm_part) + all->lent.count * sizeof(sm_blob) +
                   all->copied_index.size;
    for (size_t i = 0; i < all->part_count; i++) {
        const sm_table *table = all->parts[i].table;
        bytes += table->rule_count * sizeof(sm_call_rule) +
                 (all->is_prebuilt ? 0 : sm_table_sections_of(table).end);
    }
    return bytes;
}

void sm_safepoints_fini(sm_safepoints *all)
{
    for (size_t i = 0; i < all->part_count; i++) {
        if (!all->is_prebuilt)
            sm_free_for_scans(all->parts[i].table);
        sm_free_for_scans(all->parts[i].view.rules);
        free(all->parts[i].sites_by_id);
    }
    free(all->parts);
    free(all->lent.items);
    sm_release(&all->arrays);
    sm_free_for_scans(all->copied_index.data);
    *all = (sm_safepoints){0};
}
