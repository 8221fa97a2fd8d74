/* One frame's registers, each known by where it is kept, so that a root in one can be rewritten. */
#ifndef SM_ARCH_REGISTERS_H
#define SM_ARCH_REGISTERS_H

#include "arch/arch.h"
#include "base/memory.h"

/* No frame of a copied stack is taken to be larger. */
#define SM_COPY_REACH SM_BIT(28)

typedef struct sm_registers {
    const sm_arch *arch;
    const sm_memory *memory;
    uint64_t pc;
    uint64_t pc_at; /* Where `pc` was read from, or 0. */
    uint64_t sp;
    /*
     * How far a copied stack lies from where it ran. `sp`, `pc_at` and `at` are addresses in the
     * copy, but the values that it holds, such as a saved frame pointer, are still the old ones.
     */
    uint64_t delta;

    /* Masks of columns. */
    uint64_t known;
    uint64_t by_value; /* `at` holds the value itself, which is kept nowhere. */
    uint64_t doubtful; /* Readable, but a signal may have left a second copy, so not writable. */
    uint64_t
        unwound; /* Likewise wherever it is saved, as an unwinder may have read that already. */
    uint64_t claimed; /* A younger frame has reported this very place as a root. */

    uint64_t at[SM_COLUMNS];
} sm_registers;

SM_INLINE bool sm_registers_get(const sm_registers *regs, int column, uint64_t *value)
{
    if (column == regs->arch->sp_column) {
        *value = regs->sp - regs->delta;
        return true;
    }
    if (column == SM_NO_COLUMN || !(regs->known & SM_BIT(column)))
        return false;
    if (regs->by_value & SM_BIT(column)) {
        *value = regs->at[column];
        return true;
    }
    return sm_memory_read(regs->memory, regs->at[column], value, sizeof *value);
}

/* For a register that points into the stack: where that place is now. */
SM_INLINE bool sm_registers_address(const sm_registers *regs, int column, uint64_t *address)
{
    if (!sm_registers_get(regs, column, address))
        return false;
    *address += regs->delta;
    return true;
}

/* Notes that a frame has saved these columns afresh; the caller sets their `at`. */
SM_INLINE void sm_registers_saved(sm_registers *regs, uint64_t columns)
{
    regs->known |= columns;
    regs->by_value &= ~columns;
    regs->doubtful &= ~columns;
    regs->claimed &= ~columns;
}

#endif
