#include "table/site_draft.h"

#define WORD 8

typedef struct sm_site_body {
    uint32_t key, array_words;
    size_t offset, size;
} sm_site_body;

static void pack_locations(const sm_new_site *site, uint32_t first, uint32_t end, sm_output *out)
{
    for (uint32_t i = first; i < end; i++) {
        sm_location location = sm_resolved_location(site->blob, site->record, i);
        bool has_size = location.size != WORD;
        sm_put_uleb(out, (uint64_t)location.reg << SM_VALUE_REGISTER_SHIFT |
                             (has_size ? SM_VALUE_HAS_SIZE : 0) | location.kind);
        if (has_size)
            sm_put_uleb(out, location.size);
        sm_put_sleb(out, location.value);
    }
}

static void pack_values(const sm_new_site *site, uint32_t location_count, sm_output *out)
{
    uint32_t first = site->statepoint ? site->statepoint->first_deopt : 0;
    pack_locations(site, first, first + location_count, out);
    for (uint32_t i = 0; i < site->record->live_out_count; i++) {
        sm_live_out live = sm_record_live_out(site->record, i);
        sm_put_uleb(out, live.reg);
        sm_put_uleb(out, live.size);
    }
    if (site->statepoint && site->keeps_positions)
        pack_locations(site, site->statepoint->first_pair, site->record->location_count, out);
}

static void put_values(sm_site_draft *draft, const sm_new_site *site, uint32_t location_count)
{
    sm_output *values = &draft->values;
    values->count = 0;
    if (site->is_lent) {
        sm_put_uleb(values, site->blob_number);
        sm_put_uleb(values, (uint64_t)(site->record->data - site->blob->data) / WORD);
    } else {
        pack_values(site, location_count, values);
    }
    sm_put_uleb(&draft->bodies, values->count);
    sm_put_bytes(&draft->bodies, values->items, values->count);
}

sm_status sm_site_draft_add(sm_site_draft *draft, const sm_new_site *site, sm_error *err)
{
    const sm_record *record = site->record;
    sm_output *out = &draft->bodies;
    sm_site_record counts = {.location_count = site->statepoint ? site->statepoint->deopt_count
                                                                : record->location_count,
                             .live_out_count = record->live_out_count};
    sm_site_body body = {site->key, (uint32_t)sm_site_array_words(&counts), out->count, 0};
    bool has_id = record->id != SM_DEFAULT_STATEPOINT_ID;
    bool has_more = counts.live_out_count || site->keeps_positions;

    sm_put_uleb(out, counts.location_count << SM_SITE_COUNT_SHIFT |
                         (site->statepoint ? SM_SITE_IS_STATEPOINT : 0) |
                         (has_id ? SM_SITE_HAS_ID : 0) | (has_more ? SM_SITE_HAS_MORE : 0));
    if (has_id)
        sm_put_uleb(out, record->id);
    if (has_more)
        sm_put_uleb(out, counts.live_out_count);
    sm_put_uleb(out, record->instruction_offset);
    /* SM_DYNAMIC_STACK_SIZE wraps round to 0. */
    sm_put_uleb(out, site->stack_size + 1);
    if (counts.location_count || has_more)
        put_values(draft, site, counts.location_count);

    body.size = out->count - body.offset;
    out->is_out_of_memory |= draft->values.is_out_of_memory || !SM_APPEND(&draft->sites, body);
    return sm_output_status(out, err);
}

static int by_key(const void *left, const void *right)
{
    const sm_site_body *a = left, *b = right;
    return a->key != b->key ? SM_COMPARE(a->key, b->key) : SM_COMPARE(a->offset, b->offset);
}

uint64_t sm_site_draft_write(sm_site_draft *draft, sm_output *out)
{
    SM_SORT(&draft->sites, by_key);
    sm_put_bytes(out, NULL,
                 sm_site_checkpoints_for(draft->sites.count) * sizeof(sm_site_checkpoint));
    uint64_t words = 0;
    uint32_t previous = 0;
    for (size_t i = 0; i < draft->sites.count && !out->is_out_of_memory; i++) {
        const sm_site_body *body = &draft->sites.items[i];
        if (i % SM_SITES_A_CHECKPOINT == 0)
            ((sm_site_checkpoint *)out->items)[i / SM_SITES_A_CHECKPOINT] =
                (sm_site_checkpoint){previous, (uint32_t)out->count, (uint32_t)words};
        sm_put_uleb(out, body->key - previous);
        sm_put_bytes(out, draft->bodies.items + body->offset, body->size);
        previous = body->key;
        words += body->array_words;
    }
    return words;
}

void sm_site_draft_fini(sm_site_draft *draft)
{
    free(draft->bodies.items);
    free(draft->sites.items);
    free(draft->values.items);
}
