/* Frames that no rule describes: signal frames, what they interrupt, and gcc's realigned frames. */
#include "unwind/expression.h"
#include "walk/walker.h"

static const char *find_cfa(const sm_registers *regs, const sm_cfi *cfi, uint64_t *cfa)
{
    const sm_row *row = &cfi->row;
    if (row->cfa_expression)
        return sm_expression_evaluate(sm_cfi_expression(cfi->fde, row->cfa_expression), regs, NULL,
                                      cfa);
    if (!sm_registers_get(regs, row->cfa_column, cfa))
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
    sm_registers_saved(caller, SM_BIT(column));
    if (recovery == SM_IS_OFFSET || recovery == SM_IS_EXPRESSION)
        caller->by_value |= SM_BIT(column);

    if (recovery == SM_UNDEFINED)
        caller->known &= ~SM_BIT(column);
    else if (recovery == SM_IN_COLUMN)
        copy_column(caller, column, regs, operand);
    else if (recovery == SM_AT_OFFSET || recovery == SM_IS_OFFSET)
        caller->at[column] = cfa + (uint64_t)operand;
    else
        return sm_expression_evaluate(sm_cfi_expression(cfi->fde, operand), regs, &cfa,
                                      &caller->at[column]);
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
    size_t before = (size_t)(regs->pc - start);
    return regs->arch->ends_with_syscall(code, before) ||
           regs->arch->ends_with_syscall(code, sm_min(before + regs->arch->syscall_size, size));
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

static const char *recover_all(const sm_registers *regs, const sm_cfi *cfi, sm_walk_frame *frame)
{
    const sm_arch *arch = regs->arch;
    sm_registers *caller = &frame->caller;
    *caller = *regs;
    const char *problem = find_cfa(regs, cfi, &frame->cfa);
    /* SVE code saves vector registers at scaled offsets; no root is in one. */
    uint64_t vectors = cfi->row.changed & sm_arch_preserved(arch) & ~(SM_BIT(arch->root_count) - 1);
    for (uint64_t left = cfi->row.changed; left && !problem;) {
        unsigned column = sm_pop_bit(&left);
        problem = recover(regs, cfi, column, frame->cfa, caller);
        if (problem && vectors & SM_BIT(column)) {
            caller->known &= ~SM_BIT(column);
            problem = NULL;
        }
    }
    if (problem)
        return problem;

    uint64_t sp = frame->cfa;
    if (cfi->row.changed & SM_BIT(arch->sp_column)) {
        sp = caller->at[arch->sp_column];
        if (!(caller->known & SM_BIT(arch->sp_column)) ||
            (!(caller->by_value & SM_BIT(arch->sp_column)) &&
             !sm_memory_read(regs->memory, sp, &sp, sizeof sp)))
            return "its caller's stack pointer is lost";
    }
    caller->sp = sp;
    if (!sm_registers_get(caller, arch->ra_column, &caller->pc))
        return "its return address is lost";
    caller->pc_at = caller->by_value & SM_BIT(arch->ra_column) ? 0 : caller->at[arch->ra_column];
    return NULL;
}

sm_status sm_step_by_row(const sm_walker *walker, sm_cfi *cfi, sm_walk_frame *frame, sm_error *err)
{
    const char *problem = recover_all(&walker->regs, cfi, frame);
    if (problem)
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0, "cannot step this frame: %s", problem);

    frame->stepping = cfi->fde->signal_frame ? SM_BY_SIGNAL : SM_BY_ROW;
    if (cfi->fde->signal_frame) {
        frame->caller.known &= ~SM_BIT(walker->regs.arch->ra_column);
        return SM_OK;
    }
    frame->caller.known &= sm_arch_preserved(walker->regs.arch);
    return walker->interrupted ? mark_doubtful(&walker->regs, cfi, &frame->caller, err) : SM_OK;
}

/* The pc may be anything, so the stack must look like the kernel's frame before code is read. */
static bool is_signal_trampoline(const sm_registers *regs)
{
    const sm_arch *arch = regs->arch;
    uint64_t fp, code;
    uint32_t magic;
    return arch->signal_frame.code && sm_registers_get(regs, SM_FP_COLUMN, &fp) &&
           fp - regs->sp >= arch->signal_frame.smallest &&
           fp - regs->sp <= arch->signal_frame.largest &&
           sm_memory_read(regs->memory, regs->sp + arch->signal_frame.magic_at, &magic,
                          sizeof magic) &&
           magic == arch->signal_frame.magic &&
           sm_memory_read(regs->memory, regs->pc, &code, sizeof code) &&
           code == arch->signal_frame.code;
}

bool sm_step_bare_signal_frame(const sm_walker *walker, sm_walk_frame *frame)
{
    const sm_registers *regs = &walker->regs;
    const sm_arch *arch = regs->arch;
    if (!is_signal_trampoline(regs))
        return false;

    sm_registers *caller = &frame->caller;
    *caller = (sm_registers){.arch = arch, .memory = regs->memory, .known = SM_BIT(SM_COLUMNS) - 1};
    for (unsigned column = 0; column < arch->column_count; column++) {
        uint64_t dwarf = arch->register_of[column];
        bool is_vector = column >= arch->root_count && column < arch->preserved_count;
        caller->at[column] =
            regs->sp + (is_vector ? arch->signal_frame.vectors_at + (dwarf - 64) * 16
                                  : arch->signal_frame.registers_at + dwarf * SM_WORD);
    }
    uint64_t sp_at = caller->at[arch->sp_column];
    if (!sm_memory_read(regs->memory, sp_at, &caller->sp, sizeof caller->sp) ||
        !sm_memory_read(regs->memory, sp_at + SM_WORD, &caller->pc, sizeof caller->pc))
        return false;
    frame->cfa = caller->sp;
    frame->stepping = SM_BY_SIGNAL;
    return true;
}
