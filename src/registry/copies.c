/*
 * Several descriptions of one function.
 *
 * A discarded COMDAT or weak copy leaves its records aimed at the kept code, and identical code
 * folding gives two functions one address. Equal descriptions are harmless. Otherwise those that
 * the code contradicts are dropped, and what is left must be equal.
 */
#include "registry/compile.h"

static bool same_record(const sm_blob *blob_a, const sm_record *a, const sm_blob *blob_b,
                        const sm_record *b)
{
    if (a->id != b->id || a->instruction_offset != b->instruction_offset ||
        a->location_count != b->location_count || a->live_out_count != b->live_out_count)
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

static bool same_description(const sm_compiler *compiler, const sm_map_function *a,
                             const sm_map_function *b)
{
    if (a->function.stack_size != b->function.stack_size || a->record_count != b->record_count)
        return false;
    sm_record in_a = a->first_record;
    sm_record in_b = b->first_record;
    do {
        if (!same_record(sm_blob_of(compiler, a), &in_a, sm_blob_of(compiler, b), &in_b))
            return false;
    } while (sm_next_record_of(a, &in_a) && sm_next_record_of(b, &in_b));
    return true;
}

bool sm_fits_the_code(const sm_compiler *compiler, const sm_map_function *copy, const sm_fde *fde)
{
    if (fde->start == fde->end)
        return true;
    sm_rule_finder rules;
    sm_rule_finder_init(&rules, compiler, copy, fde);
    rules.check_calls = true;
    sm_record record = copy->first_record;
    do {
        uint64_t address = copy->function.address + record.instruction_offset;
        bool is_statepoint = false;
        sm_statepoint parts;
        if (address > fde->end)
            return false;
        /* Any other fault is left for compiling to report. */
        if (sm_classify(compiler->options, &record, &is_statepoint, &parts, NULL) != SM_OK ||
            !is_statepoint)
            continue;
        sm_status status = sm_find_rule(&rules, address, NULL);
        if (status != SM_OK)
            return status != SM_ERR_CONFLICT;
    } while (sm_next_record_of(copy, &record));
    return true;
}

sm_status sm_choose_copy(const sm_compiler *compiler, const sm_map_function *copies, size_t count,
                         const sm_fde *fde, const sm_map_function **chosen, sm_error *err)
{
    size_t equal = 1;
    while (equal < count && same_description(compiler, &copies[0], &copies[equal]))
        equal++;
    *chosen = equal == count ? &copies[0] : NULL;

    for (size_t i = 0; equal < count && i < count; i++) {
        if (!sm_fits_the_code(compiler, &copies[i], fde))
            continue;
        if (*chosen && !same_description(compiler, *chosen, &copies[i]))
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
