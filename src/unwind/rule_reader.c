/* The rules at a managed function's calls, from its unwind data. */
#include "unwind/format.h"

/* LLVM 16 describes a frame pointer's push as if no room for a tail call lay above it. */
static sm_status check_prologue(sm_rule_reader *reader, sm_error *err)
{
    const sm_fde *fde = &reader->entry->fde;
    sm_cfi *cfi = &reader->cfi;
    if (!reader->arch->reserves_before_push || fde->start != reader->function)
        return SM_OK;
    SM_TRY(sm_cfi_seek(cfi, fde->start, err));
    uint64_t pushed = cfi->row_end;
    if (pushed >= fde->end || pushed - fde->start < 2)
        return SM_OK;
    SM_TRY(sm_cfi_seek(cfi, pushed, err));
    if (cfi->row.cfa_offset != 2 * SM_WORD || !(cfi->row.changed & SM_BIT(SM_FP_COLUMN)))
        return SM_OK;
    sm_bytes code = reader->get_code(reader->data);
    if (pushed - fde->start > code.size ||
        !reader->arch->reserves_before_push(code.data, pushed - fde->start))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "the unwind data omits the room that this function keeps for a tail call; "
                   "compile it with LLVM 17, or without a frame pointer");
}

/* Many functions can claim one long FDE, and each record out of order runs its program again. */
static sm_status charge(const sm_rule_reader *reader, uint64_t code_size, sm_error *err)
{
    const sm_fde *fde = &reader->entry->fde;
    uint64_t work = code_size + (fde->program_end - fde->program) +
                    (fde->initial_program_end - fde->initial_program);
    if (reader->work_left && work > *reader->work_left)
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "the records lead over the same unwind data too often; no compiler wrote "
                       "this map");
    if (reader->work_left)
        *reader->work_left -= work;
    return SM_OK;
}

static sm_status start(sm_rule_reader *reader, sm_error *err)
{
    const sm_fde *fde = &reader->entry->fde;
    SM_TRY(charge(reader, fde->end - fde->start, err));
    SM_TRY(sm_cfi_start(&reader->cfi, reader->arch, fde, err));
    reader->has_started = true;
    reader->has_read_prologue = false;
    return check_prologue(reader, err);
}

static uint8_t read_prologue(sm_rule_reader *reader)
{
    if (!reader->has_read_prologue) {
        sm_bytes code = reader->get_code(reader->data);
        reader->prologue = reader->arch->read_prologue(code.data, code.size);
    }
    reader->has_read_prologue = true;
    return reader->prologue;
}

/* Says why a row gives no rule. */
static sm_status refuse_row(const sm_arch *arch, const sm_row *row, sm_error *err)
{
    if (row->cfa_expression && arch->has_scalable_frame)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "this frame holds %s objects and has no frame pointer, so LLVM's root "
                       "offsets can be wrong; compile it with \"frame-pointer\"=\"all\"",
                       arch->scalable_vectors);
    if (row->cfa_expression)
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "the unwind data at this managed call is not a register plus offsets, as "
                       "when LLVM pushes the frame pointer round a call that may destroy it, such "
                       "as ghccc; use another convention, or call from a function with no frame "
                       "pointer, variable alloca or over-aligned local");
    if (row->recovery[arch->ra_column] == SM_UNCHANGED)
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "this managed function makes a call without saving its return address, as "
                       "a ghccc function does on AArch64; give it another convention, such as "
                       "preserve_nonecc or tailcc");
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "the unwind data at this managed call is not a register plus offsets; keep the "
                   "unwind data that LLVM wrote for the function");
}

sm_status sm_read_rule_at_call(sm_rule_reader *reader, sm_code_address call, bool *is_new,
                               sm_error *err)
{
    const sm_unwind_entry *entry = reader->entry;
    *is_new = true;
    SM_TRY(entry->format->rule_at(entry, reader->arch, call.value + 1, &reader->rule, err));
    reader->has_read_prologue = reader->has_started;
    reader->has_started = true;
    reader->rule.prologue = read_prologue(reader);
    return sm_check_prologue(&reader->rule, err);
}

sm_status sm_read_fde_rule(sm_rule_reader *reader, sm_code_address call, bool *is_new,
                           sm_error *err)
{
    *is_new = false;
    sm_cfi *cfi = &reader->cfi;
    bool is_first = !reader->has_started;
    if (is_first)
        SM_TRY(start(reader, err));
    else if (call.value >= cfi->row_start && call.value < cfi->row_end)
        return SM_OK;

    if (call.value < cfi->row_start)
        SM_TRY(charge(reader, 0, err));
    SM_TRY(sm_cfi_seek(cfi, call.value, err));
    /* Past an epilogue, the row is as a rule what it was before. */
    if (!is_first && cfi->edits == reader->edits && cfi->row.cfa_offset == reader->rule.cfa_offset)
        return SM_OK;
    reader->edits = cfi->edits;
    *is_new = true;
    if (!sm_rule_from_row(&reader->rule, reader->arch, &cfi->row))
        return refuse_row(reader->arch, &cfi->row, err);
    if (sm_row_may_omit_prologue(cfi))
        reader->rule.prologue = read_prologue(reader);
    return sm_check_prologue(&reader->rule, err);
}
