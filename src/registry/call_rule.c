/* Finds the rule for a managed call site, and checks the map against the unwind data. */
#include "registry/compile.h"
#include "registry/frame_checks.h"

#define STALE_HINT                                                                            \
    "; the map is of another copy of this function (weak, or COMDAT), so compile all copies " \
    "alike or make them internal"

void sm_rule_finder_init(sm_rule_finder *finder, const sm_compiler *compiler,
                         const sm_map_function *function, const sm_fde *fde)
{
    finder->compiler = compiler;
    finder->function = &function->function;
    finder->last_record = function->function.address + function->last_offset;
    finder->fde = fde;
    finder->check_calls = compiler->source->check_calls;
    finder->code = NULL;
    finder->started = finder->has_read_prologue = finder->has_asked_for_code = false;
}

/* A damaged FDE can claim any extent, so only the pages that the map vouches for are read. */
bool sm_rule_finder_has_code(sm_rule_finder *finder)
{
    const sm_source *source = finder->compiler->source;
    if (!finder->has_asked_for_code && finder->fde->start != finder->fde->end) {
        uint64_t start = finder->function->address;
        uint64_t end = sm_min(finder->fde->end, sm_align_up(finder->last_record, SM_SMALLEST_PAGE));
        finder->code_size = (size_t)(end - start);
        finder->code = source->find_code ? source->find_code(source->data, start, end - start)
                                         : sm_pointer(start);
    }
    finder->has_asked_for_code = true;
    return finder->code;
}

static sm_status rule_without_unwind_data(sm_rule_finder *finder, sm_error *err)
{
    const sm_compiler *compiler = finder->compiler;
    if (!(compiler->options->flags & SM_INDEX_TRUST_STACK_SIZES))
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "a managed function has no unwind data; give it the uwtable attribute%s",
                       compiler->module->is_loaded
                           ? ""
                           : ", and pass its .eh_frame to sm_index_add or __register_frame");
    if (finder->function->stack_size > INT32_MAX - SM_WORD)
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "a managed function with a dynamic frame has no unwind data, so its stack "
                       "size is of no use; give it the uwtable attribute");
    sm_rule_from_size(&finder->rule, compiler->arch, (int32_t)finder->function->stack_size);
    return SM_OK;
}

static sm_status check_rule(const sm_rule_finder *finder, sm_error *err)
{
    const sm_arch *arch = finder->compiler->arch;
    const sm_rule *rule = &finder->rule;
    if (rule->ends_stack ||
        (rule->cfa_column != arch->sp_column && rule->cfa_column >= arch->root_count))
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "the unwind data does not lead from this managed call to its caller");
    uint64_t stack_size = finder->function->stack_size;
    SM_TRY(sm_check_not_outlined(arch, stack_size, err));
    SM_TRY(sm_check_saves(rule, err));
    if (rule->cfa_column != arch->sp_column)
        return SM_OK;

    /* Where LLVM pushes arguments, they make the frame larger than its stack size. */
    int64_t room = (int64_t)rule->cfa_offset - arch->call_pushes;
    if (rule->cfa_offset <= 0 || room < 0 || stack_size > (uint64_t)room ||
        (stack_size < (uint64_t)room && !arch->pushes_arguments))
        return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                       "the map gives a stack size of %" PRId64
                       ", and the unwind data %" PRId64 STALE_HINT,
                       (int64_t)stack_size, room);
    return SM_OK;
}

/* LLVM 16 describes a frame pointer's push as if no room for a tail call lay above it. */
static sm_status check_prologue(sm_rule_finder *finder, sm_error *err)
{
    const sm_arch *arch = finder->compiler->arch;
    const sm_fde *fde = finder->fde;
    sm_cfi *cfi = &finder->cfi;
    if (!arch->reserves_before_push || fde->start != finder->function->address)
        return SM_OK;
    SM_TRY(sm_cfi_seek(cfi, fde->start, err));
    uint64_t pushed = cfi->row_end;
    if (pushed >= fde->end || pushed - fde->start < 2)
        return SM_OK;
    SM_TRY(sm_cfi_seek(cfi, pushed, err));
    if (cfi->row.cfa_offset != 2 * SM_WORD || !(cfi->row.changed & SM_BIT(SM_FP_COLUMN)) ||
        !sm_rule_finder_has_code(finder) || pushed - fde->start > finder->code_size ||
        !arch->reserves_before_push(finder->code, pushed - fde->start))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "the unwind data omits the room that this function keeps for a tail call; "
                   "compile it with LLVM 19, or without a frame pointer");
}

/* Many functions can claim one long FDE, and each record out of order runs its program again. */
static sm_status charge(const sm_rule_finder *finder, uint64_t code_size, sm_error *err)
{
    const sm_fde *fde = finder->fde;
    uint64_t *left = finder->compiler->source->work_left;
    uint64_t work = code_size + (fde->program_end - fde->program) +
                    (fde->initial_program_end - fde->initial_program);
    if (left && work > *left)
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "the records lead over the same unwind data too often; no compiler wrote "
                       "this map");
    if (left)
        *left -= work;
    return SM_OK;
}

static sm_status start(sm_rule_finder *finder, sm_error *err)
{
    const sm_source *source = finder->compiler->source;
    const sm_fde *fde = finder->fde;
    if (!source->may_lack_code && !sm_rule_finder_has_code(finder))
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "the code of this function is not there to read");
    SM_TRY(charge(finder, fde->end - fde->start, err));
    SM_TRY(sm_cfi_start(&finder->cfi, finder->compiler->arch, fde, err));
    finder->started = true;
    return check_prologue(finder, err);
}

static uint8_t read_prologue(sm_rule_finder *finder)
{
    if (!finder->has_read_prologue)
        finder->prologue = finder->compiler->arch->read_prologue(finder->code, finder->code_size);
    finder->has_read_prologue = true;
    return finder->prologue;
}

/* Says why a row gives no rule. */
static sm_status refuse_row(const sm_arch *arch, const sm_row *row, sm_error *err)
{
    if (row->cfa_expression && arch->has_scalable_frame)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "this frame holds SVE objects and has no frame pointer, so LLVM's root "
                       "offsets can be wrong; compile it with \"frame-pointer\"=\"all\"");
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

sm_status sm_find_rule(sm_rule_finder *finder, uint64_t return_address, sm_error *err)
{
    const sm_arch *arch = finder->compiler->arch;
    if (finder->fde->start == finder->fde->end)
        return rule_without_unwind_data(finder, err);

    /* The row at the return address itself may be past the callee's pop, or the function's end. */
    uint64_t call = return_address - 1;
    if (!sm_fde_covers(finder->fde, call))
        return SM_FAIL(err, SM_ERR_CONFLICT, 0, "a record lies outside its function" STALE_HINT);
    bool is_first = !finder->started;
    if (is_first)
        SM_TRY(start(finder, err));
    if (finder->check_calls && sm_rule_finder_has_code(finder) &&
        !arch->ends_with_call(finder->code, return_address - finder->function->address))
        return SM_FAIL(err, SM_ERR_CONFLICT, 0, "a statepoint follows no call" STALE_HINT);
    if (!is_first && call >= finder->cfi.row_start && call < finder->cfi.row_end)
        return SM_OK;

    if (call < finder->cfi.row_start)
        SM_TRY(charge(finder, 0, err));
    SM_TRY(sm_cfi_seek(&finder->cfi, call, err));
    /* Past an epilogue, the row is as a rule what it was before. */
    if (!is_first && finder->cfi.edits == finder->edits &&
        finder->cfi.row.cfa_offset == finder->rule.cfa_offset)
        return SM_OK;
    finder->edits = finder->cfi.edits;
    if (!sm_rule_from_row(&finder->rule, arch, &finder->cfi.row))
        return refuse_row(arch, &finder->cfi.row, err);
    if (sm_row_may_omit_prologue(&finder->cfi) && sm_rule_finder_has_code(finder))
        finder->rule.prologue = read_prologue(finder);
    return check_rule(finder, err);
}
