/* All that is particular to the CPU that the library runs on, beside capture.S. */
#ifndef SM_WALK_NATIVE_H
#define SM_WALK_NATIVE_H

#include "unwind/registers.h"

#include <stackmap/scan.h>
#include <ucontext.h>

#if defined(__x86_64__)

#define SM_NATIVE_PRESERVED 6
#define SM_NATIVE_RA_IS_PUSHED true
#define SM_NATIVE_RA_STRIDE 16 /* By the ABI, a return address is the upper word of 16 bytes. */

/* The block that capture.S pushes, up to the return address that its caller pushed. */
struct sm_context {
    uint64_t saved[SM_NATIVE_PRESERVED]; /* By column. */
    uint64_t return_address;
};

static inline uint64_t sm_native_pc_mask(void)
{
    return UINT64_MAX;
}

/* Where a function started by makecontext would return to. */
static inline uint64_t sm_native_first_return(const ucontext_t *context)
{
    return *(const uint64_t *)sm_pointer((uint64_t)context->uc_mcontext.gregs[REG_RSP]);
}

#elif defined(__aarch64__)

#define SM_NATIVE_PRESERVED 19
#define SM_NATIVE_RA_IS_PUSHED false
#define SM_NATIVE_RA_STRIDE 8

/* The whole frame of a stub in capture.S. */
struct sm_context {
    uint64_t saved[SM_NATIVE_PRESERVED]; /* By column. */
    uint64_t return_address;
};

/* The bits of a return address that are not its signature. XPACLRI is a no-op on older CPUs. */
static inline uint64_t sm_native_pc_mask(void)
{
    register uint64_t x30 __asm__("x30") = SM_BIT(55) - 1;
    __asm__("hint #7" : "+r"(x30));
    return x30;
}

static inline uint64_t sm_native_first_return(const ucontext_t *context)
{
    return context->uc_mcontext.regs[30];
}

#endif

/* The address to which sm_enter()'s callee returns. */
extern const char sm_enter_return[] __attribute__((visibility("hidden")));

SM_INLINE void sm_registers_from_context(sm_registers *regs, sm_context *context, uint64_t pc_mask)
{
    regs->arch = SM_NATIVE_ARCH;
    regs->memory = NULL;
    regs->pc = context->return_address & pc_mask;
    regs->pc_at = (uintptr_t)&context->return_address;
    regs->sp = (uintptr_t)(context + 1);
    regs->known = SM_BIT(SM_NATIVE_PRESERVED) - 1;
    regs->by_value = regs->doubtful = regs->claimed = 0;
    for (int column = 0; column < SM_NATIVE_PRESERVED; column++)
        regs->at[column] = (uintptr_t)&context->saved[column];
}

#endif
