#include "table/sites.h"

#include "format/layout.h"

#define WORD 8

static int after_blob(const void *function, const void *blob)
{
    return *(const uint32_t *)function >= ((const sm_site_blob *)blob)->first_function ? 1 : -1;
}

static sm_site_blob *blob_of(const sm_site_blobs *blobs, uint32_t function)
{
    size_t passed =
        sm_lower_bound(&function, blobs->items, blobs->count, sizeof *blobs->items, after_blob);
    return &blobs->items[passed - 1];
}

bool sm_site_read(const sm_site_blobs *blobs, sm_site_note note, sm_site_record *site)
{
    const sm_site_blob *holder = blob_of(blobs, note.function);
    const sm_blob *blob = &holder->blob;
    size_t offset = (size_t)note.record * WORD;
    bool big = blob->order == SM_ORDER_BIG;
    size_t locations = (size_t)sm_load(blob->data + offset + 14, 2, big);
    if (!sm_fits(offset, sm_record_size(blob->version, locations, 0), blob->size))
        return false;

    *site = (sm_site_record){
        .blob = blob,
        .record = {.version = (uint8_t)blob->version, .big_endian = big},
        .stack_size = sm_blob_function(blob, note.function - holder->first_function).stack_size,
        .location_count = (uint32_t)locations,
        .word = holder->first_word + note.record,
    };
    sm_decode_record(&site->record, blob->data + offset);
    if (!note.is_statepoint)
        return sm_fits(offset,
                       sm_record_size(blob->version, locations, site->record.live_out_count),
                       blob->size);
    sm_statepoint parts;
    if (!sm_record_as_statepoint(&site->record, &parts))
        return false;
    site->first_location = parts.first_deopt;
    site->location_count = parts.deopt_count;
    return true;
}

uint64_t sm_site_id(const sm_site_blobs *blobs, sm_site_note note)
{
    const sm_blob *blob = &blob_of(blobs, note.function)->blob;
    return sm_load(blob->data + (size_t)note.record * WORD, 8, blob->order == SM_ORDER_BIG);
}

static int after_site(const void *key, const void *note)
{
    return SM_COMPARE(*(const uint64_t *)key, ((const sm_site_note *)note)->key);
}

const sm_site_note *sm_sites_from(sm_site_list sites, uint64_t key)
{
    return sites.items +
           sm_lower_bound(&key, sites.items, sites.count, sizeof *sites.items, after_site);
}

const sm_site_note *sm_sites_statepoint(sm_site_list sites, uint64_t key)
{
    if (!sites.count)
        return NULL;
    const sm_site_note *end = sites.items + sites.count;
    for (const sm_site_note *note = sm_sites_from(sites, key); note < end && note->key == key;
         note++) {
        if (note->is_statepoint)
            return note;
    }
    return NULL;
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

bool sm_records_agree(const sm_blob *blob_a, const sm_record *a, const sm_blob *blob_b,
                      const sm_record *b)
{
    if (a->id != b->id || a->location_count != b->location_count ||
        a->live_out_count != b->live_out_count)
        return false;
    for (uint32_t i = 0; i < a->location_count; i++) {
        sm_location in_a = sm_resolved_location(blob_a, a, i);
        sm_location in_b = sm_resolved_location(blob_b, b, i);
        if (memcmp(&in_a, &in_b, sizeof in_a) != 0)
            return false;
    }
    for (uint32_t i = 0; i < a->live_out_count; i++) {
        sm_live_out in_a = sm_record_live_out(a, i);
        sm_live_out in_b = sm_record_live_out(b, i);
        if (in_a.reg != in_b.reg || in_a.size != in_b.size)
            return false;
    }
    return true;
}

/*
 * Adds each site's record to the size of its blob among `copies`. If `copies` has its place, the
 * record is put there too, and the note is changed to match.
 */
static void append_records(const sm_site_blobs *blobs, sm_site_blob *copies, sm_site_list sites)
{
    for (size_t i = 0; i < sites.count; i++) {
        sm_site_note *note = &sites.items[i];
        sm_blob *copy = &copies[blob_of(blobs, note->function) - blobs->items].blob;
        sm_site_record site;
        if (!sm_site_read(blobs, *note, &site))
            continue;
        const sm_record *record = &site.record;
        size_t size =
            sm_record_size(record->version, record->location_count, record->live_out_count);
        if (copy->data) {
            memcpy((uint8_t *)copy->data + copy->size, record->data, size);
            note->record = (uint32_t)(copy->size / WORD);
        }
        copy->size += size;
    }
}

sm_status sm_site_blobs_copy(sm_site_blobs *blobs, const sm_site_list *lists, size_t list_count,
                             sm_error *err)
{
    sm_site_blobs made = {malloc(blobs->count * sizeof *blobs->items), .count = blobs->count};
    if (!made.items)
        return SM_OUT_OF_MEMORY(err);
    for (size_t i = 0; i < made.count; i++) {
        made.items[i] = blobs->items[i];
        made.items[i].blob.data = NULL;
        made.items[i].blob.size = (size_t)sm_records_offset(&blobs->items[i].blob);
    }
    for (size_t i = 0; i < list_count; i++)
        append_records(blobs, made.items, lists[i]);
    for (size_t i = 0; i < made.count; i++) {
        made.items[i].first_word = made.words;
        made.words += made.items[i].blob.size / WORD;
    }

    made.copy_size = made.words * WORD;
    if (!(made.copy = malloc(made.copy_size))) {
        free(made.items);
        return SM_OUT_OF_MEMORY(err);
    }
    for (size_t i = 0; i < made.count; i++) {
        sm_blob *copy = &made.items[i].blob;
        copy->size = (size_t)sm_records_offset(copy);
        copy->data = memcpy(made.copy + made.items[i].first_word * WORD, blobs->items[i].blob.data,
                            copy->size);
    }
    for (size_t i = 0; i < list_count; i++)
        append_records(blobs, made.items, lists[i]);
    free(blobs->items);
    *blobs = made;
    return SM_OK;
}
