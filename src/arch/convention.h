/*
 * How LLVM's calling conventions differ from C's, by the number that a statepoint records.
 *
 * Only two differences matter to a walk. A callee may overwrite a register that C's convention
 * saves, with no note in its unwind data, so the walker would take its value for the caller's.
 * And a callee that pops its arguments may, by a tail call, move the caller's stack pointer.
 */
#ifndef SM_ARCH_CONVENTION_H
#define SM_ARCH_CONVENTION_H

#include "arch/arch.h"

#include <stackmap/format.h>

typedef struct sm_convention {
    const char *name; /* NULL ends a CPU's list. */
    uint16_t number;
    bool may_pop;
    /* Masks of callee-saved columns. */
    uint32_t destroys;
    uint32_t may_destroy; /* It depends on the arguments or the CPU's features. */
} sm_convention;

#define SM_EVERY_COLUMN UINT32_MAX

/* Never NULL. A number that LLVM 22 does not assign is taken to save nothing, and to pop. */
const sm_convention *sm_convention_of(const sm_arch *arch, uint32_t number);

/* Whether a location of a statepoint with these `flags` needs a register that its call destroys. */
static inline bool sm_convention_loses(const sm_arch *arch, const sm_convention *convention,
                                       uint32_t flags, sm_location location)
{
    const uint32_t live_in = 2;
    int column = sm_arch_column(arch, location.reg);
    if (location.kind < SM_LOCATION_REGISTER || location.kind > SM_LOCATION_INDIRECT ||
        column == SM_NO_COLUMN || column >= arch->preserved_count)
        return false;
    /* LLVM knows which registers this very call saves, and keeps values only in those. It takes
     * no such care of live-in values, or of the register that a slot counts from. */
    bool was_chosen = location.kind == SM_LOCATION_REGISTER && !(flags & live_in);
    return (convention->destroys | (was_chosen ? 0 : convention->may_destroy)) >> column & 1;
}

#endif
