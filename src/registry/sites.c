#include "registry/sites.h"

#include <string.h>

sm_location sm_resolved_location(const sm_blob *blob, const sm_record *record, uint32_t index)
{
    sm_location location = sm_record_location(record, index);
    if (location.kind == SM_LOCATION_CONSTANT_INDEX) {
        location.kind = SM_LOCATION_CONSTANT;
        location.value = (int64_t)sm_blob_constant(blob, (uint32_t)location.value);
    }
    return location;
}

sm_status sm_sites_add(sm_sites *sites, const sm_blob *blob, const sm_record *record,
                       const sm_function *function, const sm_statepoint *statepoint, sm_error *err)
{
    uint32_t first = statepoint ? statepoint->first_deopt : 0;
    sm_site site = {
        .id = record->id,
        .address = (uintptr_t)(function->address + record->instruction_offset),
        .function = (uintptr_t)function->address,
        .stack_size = function->stack_size,
        .location_count = statepoint ? (uint16_t)statepoint->deopt_count : record->location_count,
        .live_out_count = record->live_out_count,
        .is_statepoint = statepoint != NULL,
    };
    if (!SM_RESERVE(&sites->locations, site.location_count) ||
        !SM_RESERVE(&sites->live_outs, site.live_out_count) || !SM_APPEND(&sites->by_address, site))
        return SM_OUT_OF_MEMORY(err);

    for (uint32_t i = 0; i < site.location_count; i++)
        sites->locations.items[sites->locations.count++] =
            sm_resolved_location(blob, record, first + i);
    for (uint32_t i = 0; i < site.live_out_count; i++)
        sites->live_outs.items[sites->live_outs.count++] = sm_record_live_out(record, i);
    return SM_OK;
}

static int by_address(const void *left, const void *right)
{
    const sm_site *a = left;
    const sm_site *b = right;
    return a->address != b->address ? SM_COMPARE(a->address, b->address) : SM_COMPARE(a->id, b->id);
}

static int by_id(const void *left, const void *right)
{
    const sm_site *a = *(const sm_site *const *)left;
    const sm_site *b = *(const sm_site *const *)right;
    return a->id != b->id ? SM_COMPARE(a->id, b->id) : SM_COMPARE(a->address, b->address);
}

static bool is_listed(const sm_site *site)
{
    return !site->is_statepoint || site->id != SM_DEFAULT_STATEPOINT_ID;
}

sm_status sm_sites_seal(sm_sites *sites, sm_error *err)
{
    /* The arrays have stopped moving, so sites can now point into them. */
    size_t location = 0;
    size_t live_out = 0;
    for (size_t i = 0; i < sites->by_address.count; i++) {
        sm_site *site = &sites->by_address.items[i];
        site->locations = site->location_count ? sites->locations.items + location : NULL;
        site->live_outs = site->live_out_count ? sites->live_outs.items + live_out : NULL;
        location += site->location_count;
        live_out += site->live_out_count;
    }
    SM_SORT(&sites->by_address, by_address);

    for (size_t i = 0; i < sites->by_address.count; i++) {
        const sm_site *site = &sites->by_address.items[i];
        if (is_listed(site) && !SM_APPEND(&sites->by_id, site))
            return SM_OUT_OF_MEMORY(err);
    }
    SM_SORT(&sites->by_id, by_id);
    return SM_OK;
}

static size_t first_at(const sm_sites *sites, uint64_t address)
{
    sm_site key = {.address = (uintptr_t)address};
    return sm_lower_bound(&key, sites->by_address.items, sites->by_address.count, sizeof key,
                          by_address);
}

static bool is_at(const sm_sites *sites, size_t index, uint64_t address)
{
    return index < sites->by_address.count && sites->by_address.items[index].address == address;
}

const sm_site *sm_sites_statepoint_at(const sm_sites *sites, uint64_t address)
{
    for (size_t i = first_at(sites, address); is_at(sites, i, address); i++) {
        if (sites->by_address.items[i].is_statepoint)
            return &sites->by_address.items[i];
    }
    return NULL;
}

bool sm_sites_agree(const sm_sites *a, const sm_sites *b, uint64_t address)
{
    const sm_site *in_a = sm_sites_statepoint_at(a, address);
    const sm_site *in_b = sm_sites_statepoint_at(b, address);
    if (!in_a || !in_b)
        return in_a == in_b;
    return in_a->id == in_b->id && in_a->location_count == in_b->location_count &&
           (!in_a->location_count || memcmp(in_a->locations, in_b->locations,
                                            in_a->location_count * sizeof(sm_location)) == 0);
}

static void report(sm_site_results *results, const sm_site *site)
{
    if (results->count < results->capacity)
        results->items[results->count] = *site;
    results->count++;
}

void sm_sites_find_address(const sm_sites *sites, uint64_t address, sm_site_results *results)
{
    for (size_t i = first_at(sites, address); is_at(sites, i, address); i++) {
        if (is_listed(&sites->by_address.items[i]))
            report(results, &sites->by_address.items[i]);
    }
}

void sm_sites_find_id(const sm_sites *sites, uint64_t id, sm_site_results *results)
{
    const sm_site *key = &(sm_site){.id = id};
    size_t i = sm_lower_bound(&key, sites->by_id.items, sites->by_id.count, sizeof(const sm_site *),
                              by_id);
    for (; i < sites->by_id.count && sites->by_id.items[i]->id == id; i++)
        report(results, sites->by_id.items[i]);
}

size_t sm_sites_bytes(const sm_sites *sites)
{
    return sites->by_address.capacity * sizeof(sm_site) +
           sites->by_id.capacity * sizeof(const sm_site *) +
           sites->locations.capacity * sizeof(sm_location) +
           sites->live_outs.capacity * sizeof(sm_live_out);
}

void sm_sites_fini(sm_sites *sites)
{
    free(sites->by_address.items);
    free(sites->by_id.items);
    free(sites->locations.items);
    free(sites->live_outs.items);
}
