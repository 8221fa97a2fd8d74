/* Part of native.h: RISC-V 64, with the LP64D convention. */
#ifndef SM_ARCH_RISCV64_NATIVE_H
#define SM_ARCH_RISCV64_NATIVE_H

#include "arch/plain_addresses.h"
#include "arch/portable_kernel.h"

#define SM_NATIVE_ARCH (&sm_arch_riscv64)
#define SM_NATIVE_PRESERVED 24
#define SM_NATIVE_ROOT_COLUMNS 12
#define SM_NATIVE_SP_COLUMN 41
#define SM_NATIVE_RA_IS_PUSHED false
#define SM_NATIVE_RA_STRIDE 8
#define SM_NATIVE_FP_POINTS_TO_SAVED_FP false
#define SM_NATIVE_CONTEXT_PADDING 0
#define SM_NATIVE_VECTOR_WORDS 1
#define SM_NATIVE_LINK_AT 0
#define SM_RELAY_SIZE 8

/* A context starts at a call of its function, which is 2 or 4 bytes long. */
#define SM_NATIVE_FIRST_RETURN(machine) \
    ((machine).__gregs[REG_PC] +        \
     (*(const uint8_t *)sm_pointer((machine).__gregs[REG_PC]) % 4 == 3 ? 4 : 2))

/* A shadow stack needs every object's consent, and the stubs give none. */
static inline bool sm_native_allows_marks(void)
{
    return true;
}

#endif
