#include "index/site_ids.h"

typedef struct sm_site_id {
    uint64_t id;
    size_t number;
} sm_site_id;

static int by_id(const void *left, const void *right)
{
    const sm_site_id *a = left, *b = right;
    return a->id != b->id ? SM_COMPARE(a->id, b->id) : SM_COMPARE(a->number, b->number);
}

static const sm_site_id *order_by_id(sm_part *part)
{
    size_t count = part->sites.count;
    sm_site_id *known = atomic_load(&part->sites_by_id);
    sm_site_id *made = known || !count ? NULL : malloc(count * sizeof *made);
    if (!made)
        return known;
    sm_site_iterator sites = sm_sites_from_number(part->sites, 0);
    for (size_t i = 0; i < count; i++) {
        sm_next_site(&sites);
        made[i] = (sm_site_id){sites.site.id, i};
    }
    sm_sort(made, count, sizeof *made, by_id);
    if (atomic_compare_exchange_strong(&part->sites_by_id, &known, made))
        return made;
    free(made);
    return known;
}

sm_id_search sm_search_ids(sm_part *part, uint64_t id)
{
    sm_id_search search = {part->sites, order_by_id(part), id, 0};
    if (search.order)
        search.next = sm_lower_bound(&(sm_site_id){id, 0}, search.order, part->sites.count,
                                     sizeof *search.order, by_id);
    return search;
}

bool sm_next_with_id(sm_id_search *search, sm_site_record *site)
{
    while (search->next < search->sites.count) {
        size_t number = search->order ? search->order[search->next].number : search->next;
        search->next++;
        sm_site_iterator sites = sm_sites_from_number(search->sites, number);
        if (sm_next_site(&sites) && sites.site.id == search->id) {
            *site = sites.site;
            return true;
        }
        if (search->order)
            break;
    }
    return false;
}
