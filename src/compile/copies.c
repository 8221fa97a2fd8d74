/*
 * Several descriptions of one function.
 *
 * A discarded COMDAT or weak copy leaves its records aimed at the kept code, and identical code
 * folding gives two functions one address. Equal descriptions are harmless. Otherwise those that
 * the code contradicts are dropped, and what is left must be equal.
 */
#include "compile/copies.h"

#include "compile/call_rule.h"
#include "compile/classify.h"
#include "table/sites.h"

static bool same_record(const sm_blob *blob_a, const sm_record *a, const sm_blob *blob_b,
                        const sm_record *b)
{
    bool same = a->instruction_offset == b->instruction_offset && a->id == b->id &&
                a->location_count == b->location_count && a->live_out_count == b->live_out_count;
    for (uint32_t i = 0; same && i < a->location_count; i++) {
        sm_location in_a = sm_resolved_location(blob_a, a, i);
        sm_location in_b = sm_resolved_location(blob_b, b, i);
        same = memcmp(&in_a, &in_b, sizeof in_a) == 0;
    }
    for (uint32_t i = 0; same && i < a->live_out_count; i++) {
        sm_live_out in_a = sm_record_live_out(a, i), in_b = sm_record_live_out(b, i);
        same = in_a.reg == in_b.reg && in_a.size == in_b.size;
    }
    return same;
}

static bool same_description(const sm_function_list *list, const sm_map_function *a,
                             const sm_map_function *b)
{
    if (a->stack_size != b->stack_size || a->record_count != b->record_count)
        return false;
    sm_record_iterator in_a = sm_records_of(list, a), in_b = sm_records_of(list, b);
    do {
        if (!same_record(sm_blob_of(list, a), &in_a.record, sm_blob_of(list, b), &in_b.record))
            return false;
    } while (sm_next_record(&in_a) && sm_next_record(&in_b));
    return true;
}

bool sm_fits_the_code(const sm_function_list *list, sm_source *source, const sm_map_function *copy,
                      const sm_unwind_entry *entry)
{
    if (!entry->handle)
        return true;
    sm_rule_finder rules;
    sm_rule_finder_init(&rules, source, copy, entry);
    rules.check_calls = true;
    sm_record_iterator records = sm_records_of(list, copy);
    do {
        sm_return_address address = {copy->address + records.record.instruction_offset};
        bool is_statepoint = false, is_new;
        sm_statepoint parts;
        if (address.value > entry->end)
            return false;
        /* Any other fault is left for compiling to report. */
        if (sm_classify(source->options, &records.record, &is_statepoint, &parts, NULL) != SM_OK ||
            !is_statepoint)
            continue;
        sm_skip_padding(&rules, &records.record);
        address.value = copy->address + records.record.instruction_offset;
        sm_status status = sm_find_rule(&rules, address, &is_new, NULL);
        if (status != SM_OK)
            return status != SM_ERR_CONFLICT;
    } while (sm_next_record(&records));
    return true;
}

sm_status sm_choose_copy(const sm_function_list *list, sm_source *source,
                         const sm_map_function *copies, size_t count, const sm_unwind_entry *entry,
                         const sm_map_function **chosen, sm_error *err)
{
    size_t equal = 1;
    while (equal < count && same_description(list, &copies[0], &copies[equal]))
        equal++;
    *chosen = equal == count ? &copies[0] : NULL;

    for (size_t i = 0; equal < count && i < count; i++) {
        if (!sm_fits_the_code(list, source, &copies[i], entry))
            continue;
        if (*chosen && !same_description(list, *chosen, &copies[i]))
            return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                           "records that disagree describe this one function; link without "
                           "identical code folding (--icf=none), and compile all copies of an "
                           "inline function alike");
        *chosen = &copies[i];
    }
    if (!*chosen)
        return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                       "%zu maps describe this function and none fits its code; compile all "
                       "copies of it alike",
                       count);
    return SM_OK;
}
