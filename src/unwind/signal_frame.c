/* The kernel's signal frame, where its trampoline has no usable unwind data. */
#include "unwind/unwind.h"

#include "arch/linux.h"

/* Outside all modules the pc may be anything, so the stack must look right before code is read. */
static bool may_read_stray_code(const sm_linux *system, const sm_registers *regs)
{
    uint64_t fp;
    if (!sm_registers_address(regs, SM_FP_COLUMN, &fp))
        fp = 0;
    return system->signal_frame.is_plausible &&
           system->signal_frame.is_plausible(regs->memory, regs->pc, regs->sp, fp);
}

bool sm_unwind_bare_signal_frame(const sm_registers *regs, uint64_t code_end, sm_exit *exit)
{
    const sm_arch *arch = regs->arch;
    const sm_linux *system = sm_linux_on(arch);
    uint64_t code;
    if (!system ||
        !(code_end ? regs->pc + sizeof code <= code_end : may_read_stray_code(system, regs)) ||
        !sm_memory_read(regs->memory, regs->pc, &code, sizeof code) ||
        code != system->signal_frame.code)
        return false;

    sm_registers *caller = &exit->caller;
    *caller = (sm_registers){.arch = arch, .memory = regs->memory, .delta = regs->delta};
    uint64_t registers = regs->sp + system->signal_frame.registers_at;
    const int8_t *order =
        system->signal_frame.order ? system->signal_frame.order : system->kernel_registers.dwarf;
    for (size_t word = 0; word < system->kernel_registers.count; word++) {
        int column = order[word] < 0 ? SM_NO_COLUMN : sm_arch_column(arch, (uint8_t)order[word]);
        if (column != SM_NO_COLUMN)
            caller->at[column] = registers + word * SM_WORD;
    }
    for (unsigned column = arch->root_count; column < arch->preserved_count; column++)
        caller->at[column] =
            regs->sp + system->signal_frame.vectors_at +
            (uint64_t)(arch->register_of[column] - system->first_vector) * system->vector_size;
    /* Where a call pushes its return address, that column is no register. */
    caller->known = SM_BIT(arch->column_count) - 1;
    caller->known &= arch->call_pushes ? ~SM_BIT(arch->ra_column) : UINT64_MAX;

    uint64_t pc_at = registers + (uint64_t)system->kernel_registers.pc * SM_WORD;
    if (!sm_memory_read(regs->memory, caller->at[arch->sp_column], &caller->sp, SM_WORD) ||
        !sm_memory_read(regs->memory, pc_at, &caller->pc, SM_WORD))
        return false;
    exit->cfa = caller->sp += regs->delta;
    exit->kind = SM_EXIT_BY_SIGNAL;
    return true;
}
