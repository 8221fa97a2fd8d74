/* The kernel's signal frame, on a CPU whose trampoline has no usable unwind data. */
#include "unwind/unwind.h"

/* The pc may be anything, so the stack must look like the kernel's frame before code is read. */
static bool is_signal_trampoline(const sm_registers *regs)
{
    const sm_arch *arch = regs->arch;
    uint64_t fp, code;
    uint32_t magic;
    return arch->signal_frame.code && sm_registers_address(regs, SM_FP_COLUMN, &fp) &&
           fp - regs->sp >= arch->signal_frame.smallest &&
           fp - regs->sp <= arch->signal_frame.largest &&
           sm_memory_read(regs->memory, regs->sp + arch->signal_frame.magic_at, &magic,
                          sizeof magic) &&
           magic == arch->signal_frame.magic &&
           sm_memory_read(regs->memory, regs->pc, &code, sizeof code) &&
           code == arch->signal_frame.code;
}

bool sm_unwind_bare_signal_frame(const sm_registers *regs, sm_exit *exit)
{
    const sm_arch *arch = regs->arch;
    if (!is_signal_trampoline(regs))
        return false;

    sm_registers *caller = &exit->caller;
    *caller = (sm_registers){.arch = arch,
                             .memory = regs->memory,
                             .delta = regs->delta,
                             .known = SM_BIT(SM_COLUMNS) - 1};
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
    exit->cfa = caller->sp += regs->delta;
    exit->kind = SM_EXIT_BY_SIGNAL;
    return true;
}
