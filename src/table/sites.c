#include "table/sites.h"

#include "format/layout.h"

#define WORD 8

static sm_site_iterator from_checkpoint(sm_site_list sites, size_t number)
{
    if (number >= sm_site_checkpoints_for(sites.count))
        return (sm_site_iterator){0};
    sm_site_checkpoint point = ((const sm_site_checkpoint *)sites.bytes)[number];
    return (sm_site_iterator){sm_reader_at(sites.bytes, sites.size, point.offset, false),
                              {.key = point.previous_key, .array_word = point.array_word}};
}

sm_site_iterator sm_sites_from_number(sm_site_list sites, size_t number)
{
    sm_site_iterator iterator = from_checkpoint(sites, number / SM_SITES_A_CHECKPOINT);
    for (size_t i = 0; i < number % SM_SITES_A_CHECKPOINT; i++)
        sm_next_site(&iterator);
    return iterator;
}

static int after_checkpoint(const void *key, const void *point)
{
    return SM_COMPARE(*(const uint64_t *)key, ((const sm_site_checkpoint *)point)->previous_key);
}

sm_site_iterator sm_sites_near(sm_site_list sites, uint64_t key)
{
    size_t passed = sm_lower_bound(&key, sites.bytes, sm_site_checkpoints_for(sites.count),
                                   sizeof(sm_site_checkpoint), after_checkpoint);
    return from_checkpoint(sites, passed - 1);
}

bool sm_next_site(sm_site_iterator *sites)
{
    sm_reader *in = &sites->in;
    sm_site_record *site = &sites->site;
    if (!sm_reader_left(in))
        return false;
    site->array_word += sm_site_array_words(site);
    site->key += sm_read_uleb(in);
    uint64_t head = sm_read_uleb(in);
    site->location_count = (uint16_t)(head >> SM_SITE_COUNT_SHIFT);
    site->is_statepoint = head & SM_SITE_IS_STATEPOINT;
    site->id = head & SM_SITE_HAS_ID ? sm_read_uleb(in) : SM_DEFAULT_STATEPOINT_ID;
    site->live_out_count = head & SM_SITE_HAS_MORE ? (uint16_t)sm_read_uleb(in) : 0;
    site->instruction_offset = (uint32_t)sm_read_uleb(in);
    site->stack_size = sm_read_uleb(in) - 1;
    bool has_values = site->location_count || head & SM_SITE_HAS_MORE;
    site->values.size = has_values ? (size_t)sm_read_uleb(in) : 0;
    site->values.data = sm_read_bytes(in, site->values.size);
    return !in->overrun;
}

bool sm_next_site_at(sm_site_iterator *sites, uint64_t key)
{
    while (sm_next_site(sites)) {
        if (sites->site.key >= key)
            return sites->site.key == key;
    }
    return false;
}

bool sm_sites_statepoint(sm_site_list sites, uint64_t key, sm_site_record *site)
{
    if (!sites.count)
        return false;
    for (sm_site_iterator near = sm_sites_near(sites, key); sm_next_site_at(&near, key);) {
        *site = near.site;
        if (site->is_statepoint)
            return true;
    }
    return false;
}

bool sm_open_site_values(sm_site_values *values, sm_lent_blobs lent, const sm_site_record *site)
{
    *values = (sm_site_values){.in = sm_reader_at(site->values.data, site->values.size, 0, false)};
    if (!lent.count || !site->values.size)
        return true;
    const sm_blob *blob = values->blob = &lent.items[sm_read_uleb(&values->in)];
    size_t offset = (size_t)sm_read_uleb(&values->in) * WORD;
    sm_record *record = &values->record;
    record->version = (uint8_t)blob->version;
    record->big_endian = blob->order == SM_ORDER_BIG;
    size_t locations = (size_t)sm_load(blob->data + offset + 14, 2, record->big_endian);
    if (!sm_fits(offset, sm_record_size(blob->version, locations, site->live_out_count),
                 blob->size))
        return false;
    sm_decode_record(record, blob->data + offset);
    values->next_location = site->is_statepoint ? SM_LEADING_CONSTANTS : 0;
    return record->id == site->id && values->next_location + site->location_count <= locations;
}

sm_location sm_next_site_location(sm_site_values *values)
{
    if (values->blob)
        return sm_resolved_location(values->blob, &values->record, values->next_location++);
    uint64_t head = sm_read_uleb(&values->in);
    uint16_t size = head & SM_VALUE_HAS_SIZE ? (uint16_t)sm_read_uleb(&values->in) : WORD;
    return (sm_location){(sm_location_kind)(head & SM_VALUE_KIND_MASK), size,
                         (uint16_t)(head >> SM_VALUE_REGISTER_SHIFT), sm_read_sleb(&values->in)};
}

sm_live_out sm_next_site_live_out(sm_site_values *values)
{
    if (values->blob)
        return sm_record_live_out(&values->record, values->next_live_out++);
    uint16_t reg = (uint16_t)sm_read_uleb(&values->in);
    return (sm_live_out){reg, (uint16_t)sm_read_uleb(&values->in)};
}

void sm_skip_to_site_roots(sm_site_values *values, const sm_site_record *site)
{
    sm_statepoint parts;
    if (values->blob && sm_record_as_statepoint(&values->record, &parts)) {
        values->next_location = parts.first_pair;
        return;
    }
    for (uint32_t i = 0; i < site->location_count; i++)
        sm_next_site_location(values);
}

bool sm_sites_agree(sm_lent_blobs lent_a, const sm_site_record *a, sm_lent_blobs lent_b,
                    const sm_site_record *b)
{
    sm_site_values of_a, of_b;
    bool agree = a->id == b->id && a->location_count == b->location_count &&
                 a->live_out_count == b->live_out_count && sm_open_site_values(&of_a, lent_a, a) &&
                 sm_open_site_values(&of_b, lent_b, b);
    for (uint32_t i = 0; agree && i < a->location_count; i++) {
        sm_location in_a = sm_next_site_location(&of_a), in_b = sm_next_site_location(&of_b);
        agree = memcmp(&in_a, &in_b, sizeof in_a) == 0;
    }
    for (uint32_t i = 0; agree && i < a->live_out_count; i++) {
        sm_live_out in_a = sm_next_site_live_out(&of_a), in_b = sm_next_site_live_out(&of_b);
        agree = in_a.reg == in_b.reg && in_a.size == in_b.size;
    }
    return agree;
}

sm_location sm_resolved_location(const sm_blob *blob, const sm_record *record, uint32_t index)
{
    sm_location location = sm_location_at(record, index);
    if (location.kind == SM_LOCATION_CONSTANT_INDEX && location.value < blob->constant_count) {
        location.kind = SM_LOCATION_CONSTANT;
        location.value = (int64_t)sm_blob_constant(blob, (uint32_t)location.value);
    }
    return location;
}
