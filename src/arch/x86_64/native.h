/* Part of native.h: x86-64, System V. */
#ifndef SM_ARCH_X86_64_NATIVE_H
#define SM_ARCH_X86_64_NATIVE_H

#include "arch/plain_addresses.h"
#include "arch/x86_64/kernels.h"

#define SM_NATIVE_ARCH (&sm_arch_x86_64)
#define SM_NATIVE_PRESERVED 6
#define SM_NATIVE_ROOT_COLUMNS 6
#define SM_NATIVE_SP_COLUMN 15
#define SM_NATIVE_RA_IS_PUSHED true
#define SM_NATIVE_RA_STRIDE 16
#define SM_NATIVE_FP_POINTS_TO_SAVED_FP true
#define SM_NATIVE_CONTEXT_PADDING 0
#define SM_NATIVE_VECTOR_WORDS 1
#define SM_NATIVE_LINK_AT 0
#define SM_RELAY_SIZE 8
#define SM_NATIVE_FIRST_RETURN(machine) \
    (*(const uint64_t *)sm_pointer((uint64_t)(machine).gregs[REG_RSP]))

/* RDSSP leaves its register alone unless there is a shadow stack. Rosetta may not know it. */
static inline bool sm_native_allows_marks(void)
{
    uint64_t shadow_sp = 0;
#ifndef __APPLE__
    __asm__ volatile("rdsspq %0" : "+r"(shadow_sp));
#endif
    return !shadow_sp;
}

#endif
