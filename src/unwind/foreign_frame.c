/*
 * Leaving a foreign frame. Most reduce to a rule. Signal frames, the frames that they interrupt and
 * gcc's realigned frames do not, and their callers' registers are worked out one by one.
 */
#include "arch/linux.h"
#include "unwind/expression.h"
#include "unwind/format.h"

/* An expression works on the stack's values, and so gives an address where the stack ran. */
static const char *evaluate_address(sm_reader code, const sm_registers *regs, const uint64_t *cfa,
                                    uint64_t *address)
{
    const char *problem = sm_expression_evaluate(code, regs, cfa, address);
    *address += regs->delta;
    return problem;
}

static const char *find_cfa(const sm_registers *regs, const sm_cfi *cfi, uint64_t *cfa)
{
    const sm_row *row = &cfi->row;
    if (row->cfa_expression)
        return evaluate_address(sm_cfi_expression(cfi->fde, row->cfa_expression), regs, NULL, cfa);
    if (!sm_registers_address(regs, row->cfa_column, cfa))
        return "its unwind data counts from a register whose value is lost";
    *cfa += (uint64_t)row->cfa_offset;
    return NULL;
}

static void copy_column(sm_registers *to, unsigned column, const sm_registers *from, int holder)
{
    to->at[column] = from->known & SM_BIT(holder) ? from->at[holder] : 0;
    to->known = (to->known & ~SM_BIT(column)) | (from->known >> holder & 1) << column;
    to->by_value |= (from->by_value >> holder & 1) << column;
    to->doubtful |= (from->doubtful >> holder & 1) << column;
}

static const char *recover(const sm_registers *regs, const sm_cfi *cfi, unsigned column,
                           uint64_t cfa, sm_registers *caller)
{
    sm_recovery recovery = cfi->row.recovery[column];
    int32_t operand = cfi->row.operand[column];
    uint64_t cfa_value = cfa - regs->delta;
    sm_registers_saved(caller, SM_BIT(column));
    if (recovery == SM_IS_OFFSET || recovery == SM_IS_EXPRESSION)
        caller->by_value |= SM_BIT(column);

    if (recovery == SM_UNDEFINED)
        caller->known &= ~SM_BIT(column);
    else if (recovery == SM_IN_COLUMN)
        copy_column(caller, column, regs, operand);
    else if (recovery == SM_AT_OFFSET || recovery == SM_IS_OFFSET)
        caller->at[column] = (recovery == SM_AT_OFFSET ? cfa : cfa_value) + (uint64_t)operand;
    else
        return (recovery == SM_IS_EXPRESSION ? sm_expression_evaluate : evaluate_address)(
            sm_cfi_expression(cfi->fde, operand), regs, &cfa_value, &caller->at[column]);
    return NULL;
}

static bool stopped_at_system_call(const sm_registers *regs, const sm_fde *fde)
{
    /* A call that will be restarted is interrupted at its instruction, any other after it. */
    uint8_t code[8];
    uint64_t start = sm_max(regs->pc - 4, fde->start);
    size_t size = (size_t)(sm_min(regs->pc + 4, fde->end) - start);
    if (!sm_memory_read(regs->memory, start, code, size))
        return false;
    const sm_linux *system = sm_linux_on(regs->arch);
    size_t at = (size_t)(regs->pc - start), width = system->syscall_size;
    return (at >= width && sm_load(code + at - width, width, false) == system->syscall) ||
           (at + width <= size && sm_load(code + at, width, false) == system->syscall);
}

/*
 * Compilers describe a prologue's saves late and an epilogue's restores not at all. So in an
 * interrupted function a register's value can be both live and on the stack, and which copy
 * survives is unknown. The place is sure only once the two differ.
 */
static sm_status mark_doubtful(const sm_registers *regs, sm_cfi *cfi, sm_registers *caller,
                               sm_error *err)
{
    if (stopped_at_system_call(regs, cfi->fde))
        return SM_OK;
    uint64_t saved_here = cfi->row.changed;
    SM_TRY(sm_cfi_seek(cfi, cfi->fde->end - 1, err));
    for (uint64_t left = cfi->ever_changed & sm_arch_preserved(regs->arch); left;) {
        unsigned column = sm_pop_bit(&left);
        uint64_t live, saved;
        if (!(saved_here & SM_BIT(column)) || !sm_registers_get(regs, (int)column, &live) ||
            !sm_registers_get(caller, (int)column, &saved) || live == saved)
            caller->doubtful |= SM_BIT(column);
    }
    return SM_OK;
}

static const char *recover_all(const sm_registers *regs, const sm_cfi *cfi, sm_exit *exit)
{
    const sm_arch *arch = regs->arch;
    sm_registers *caller = &exit->caller;
    *caller = *regs;
    const char *problem = find_cfa(regs, cfi, &exit->cfa);
    /* SVE code saves vector registers at scaled offsets; no root is in one. */
    uint64_t vectors = cfi->row.changed & sm_arch_preserved(arch) & ~(SM_BIT(arch->root_count) - 1);
    for (uint64_t left = cfi->row.changed; left && !problem;) {
        unsigned column = sm_pop_bit(&left);
        problem = recover(regs, cfi, column, exit->cfa, caller);
        if (problem && vectors & SM_BIT(column)) {
            caller->known &= ~SM_BIT(column);
            problem = NULL;
        }
    }
    if (problem)
        return problem;

    uint64_t sp = exit->cfa;
    if (cfi->row.changed & SM_BIT(arch->sp_column)) {
        sp = caller->at[arch->sp_column];
        if (!(caller->known & SM_BIT(arch->sp_column)) ||
            (!(caller->by_value & SM_BIT(arch->sp_column)) &&
             !sm_memory_read(regs->memory, sp, &sp, sizeof sp)))
            return "its caller's stack pointer is lost";
        sp += regs->delta;
    }
    caller->sp = sp;
    if (!sm_registers_get(caller, arch->ra_column, &caller->pc))
        return "its return address is lost";
    caller->pc_at = caller->by_value & SM_BIT(arch->ra_column) ? 0 : caller->at[arch->ra_column];
    return NULL;
}

static sm_status work_out_caller(const sm_registers *regs, bool is_interrupted, sm_cfi *cfi,
                                 sm_exit *exit, sm_error *err)
{
    const char *problem = recover_all(regs, cfi, exit);
    if (problem)
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0, "cannot step this frame: %s", problem);

    exit->kind = cfi->fde->signal_frame ? SM_EXIT_BY_SIGNAL : SM_EXIT_WORKED_OUT;
    if (cfi->fde->signal_frame) {
        exit->caller.known &= ~SM_BIT(regs->arch->ra_column);
        return SM_OK;
    }
    exit->caller.known &= sm_arch_preserved(regs->arch);
    return is_interrupted ? mark_doubtful(regs, cfi, &exit->caller, err) : SM_OK;
}

/* Of another process's function it reads only the start, where nearly every prologue is. */
static __attribute__((noinline)) uint8_t read_prologue(const sm_registers *regs,
                                                       const sm_unwind_entry *entry)
{
    if (!regs->memory)
        return regs->arch->read_prologue(sm_pointer(entry->start), entry->end - entry->start);
    uint8_t code[256];
    size_t size = (size_t)sm_min(entry->end - entry->start, sizeof code);
    return sm_memory_read(regs->memory, entry->start, code, size)
               ? regs->arch->read_prologue(code, size)
               : 0;
}

sm_status sm_leave_at_call(const sm_unwind_entry *entry, const sm_registers *regs,
                           bool is_interrupted, sm_exit *exit, sm_error *err)
{
    if (is_interrupted)
        return SM_FAIL(err, SM_ERR_INTERRUPTED, 0,
                       "a signal interrupted a function that %s describes only at its calls",
                       entry->format->name);
    exit->kind = SM_EXIT_BY_RULE;
    SM_TRY(entry->format->rule_at(entry, regs->arch, regs->pc, &exit->rule, err));
    exit->rule.prologue = read_prologue(regs, entry);
    return sm_check_prologue(&exit->rule, err);
}

sm_status sm_leave_by_fde(const sm_unwind_entry *entry, const sm_registers *regs,
                          bool is_interrupted, sm_exit *exit, sm_error *err)
{
    const sm_fde *fde = &entry->fde;
    /* Some kernels describe the trampoline by its frame record alone, which loses registers. */
    if (fde->signal_frame && sm_unwind_bare_signal_frame(regs, fde->end, exit))
        return SM_OK;

    sm_cfi cfi;
    SM_TRY(sm_cfi_start(&cfi, regs->arch, fde, err));
    SM_TRY(sm_cfi_seek(&cfi, regs->pc - !is_interrupted, err));
    bool is_rule = sm_rule_from_row(&exit->rule, regs->arch, &cfi.row);
    bool is_suspect = sm_row_may_omit_prologue(&cfi);
    uint8_t prologue = is_suspect || is_interrupted ? read_prologue(regs, entry) : 0;
    exit->kind = SM_EXIT_BY_RULE;
    exit->rule.prologue = prologue;
    if (is_suspect)
        SM_TRY(sm_check_prologue(&exit->rule, err));
    if (exit->rule.ends_stack || (is_rule && !is_interrupted && !fde->signal_frame))
        return SM_OK;

    SM_TRY(work_out_caller(regs, is_interrupted, &cfi, exit, err));
    if (prologue & SM_PROLOGUE_TAGS_FP)
        sm_untag_frame_pointer(&exit->caller);
    return SM_OK;
}
