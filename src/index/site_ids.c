#include "index/site_ids.h"

static uint64_t id_of(const sm_id_search *search, size_t number)
{
    return sm_site_id(search->blobs, search->sites.items[number]);
}

static int by_id(const void *left, const void *right, void *search)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t id_a = id_of(search, a), id_b = id_of(search, b);
    return id_a != id_b ? SM_COMPARE(id_a, id_b) : SM_COMPARE(a, b);
}

static const uint32_t *order_by_id(sm_id_search *search, sm_part *part)
{
    uint32_t *known = atomic_load(&part->sites_by_id);
    uint32_t *made = known || !part->sites.count ? NULL : malloc(part->sites.count * sizeof *made);
    if (!made)
        return known;
    for (uint32_t i = 0; i < part->sites.count; i++)
        made[i] = i;
    qsort_r(made, part->sites.count, sizeof *made, by_id, search);
    if (atomic_compare_exchange_strong(&part->sites_by_id, &known, made))
        return made;
    free(made);
    return known;
}

static int after_id(const void *key, const void *number)
{
    const sm_id_search *search = key;
    return SM_COMPARE(search->id, id_of(search, *(const uint32_t *)number));
}

sm_id_search sm_search_ids(const sm_site_blobs *blobs, sm_part *part, uint64_t id)
{
    sm_id_search search = {blobs, part->sites, NULL, id, 0};
    search.order = order_by_id(&search, part);
    if (search.order)
        search.next = sm_lower_bound(&search, search.order, part->sites.count, sizeof *search.order,
                                     after_id);
    return search;
}

bool sm_next_with_id(sm_id_search *search, sm_site_note *note)
{
    while (search->next < search->sites.count) {
        size_t number = search->order ? search->order[search->next] : search->next;
        search->next++;
        *note = search->sites.items[number];
        if (id_of(search, number) == search->id)
            return true;
        if (search->order)
            break;
    }
    return false;
}
