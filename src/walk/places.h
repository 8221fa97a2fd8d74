/* Where a frame's values are: the one answer for scans, cursors, traces and debuggers. */
#ifndef SM_WALK_PLACES_H
#define SM_WALK_PLACES_H

#include "table/layout.h"

/* Fails unless the `read` columns have values, and the `write` ones have a sure place too. */
sm_status sm_require_registers(const sm_registers *regs, uint64_t read, uint64_t write,
                               sm_error *err);

/* The slot, saved register or object that a location names. Its register must be known. */
SM_INLINE uint64_t sm_place_of(const sm_registers *regs, uint64_t sp, sm_location location)
{
    unsigned column = sm_arch_known_column(regs->arch, location.reg);
    if (location.kind == SM_LOCATION_REGISTER)
        return regs->at[column] + (uint64_t)location.value / 8;
    uint64_t base = sp;
    if (column != regs->arch->sp_column)
        sm_registers_address(regs, (int)column, &base);
    return base + (uint64_t)location.value;
}

/*
 * Fails unless the register of a location, which need not be a root, survives the frame's call.
 * `call` is NULL for a foreign frame.
 */
sm_status sm_check_survives_call(const sm_arch *arch, const sm_call_rule *call,
                                 sm_location location, sm_error *err);

/*
 * Frames can share a register's place: a callee is free to leave an argument in the callee-saved
 * register that brought it. The youngest frame with a root there *claims* the place, and only that
 * frame reports it. Returns whether this root is to be reported.
 */
SM_INLINE bool sm_claim_root(sm_registers *regs, sm_location root)
{
    if (root.kind != SM_LOCATION_REGISTER)
        return true;
    uint64_t column = SM_BIT(sm_arch_known_column(regs->arch, root.reg));
    bool is_new = !(regs->claimed & regs->known & column);
    regs->claimed |= column;
    return is_new;
}

#endif
