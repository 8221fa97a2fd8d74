/* Part of native.h: Windows x64. */
#ifndef SM_ARCH_WIN64_NATIVE_H
#define SM_ARCH_WIN64_NATIVE_H

#include "arch/plain_addresses.h"
#include "arch/x86_64/kernels.h"

#define SM_NATIVE_ARCH (&sm_arch_win64)
#define SM_NATIVE_PRESERVED 18
#define SM_NATIVE_ROOT_COLUMNS 8
#define SM_NATIVE_SP_COLUMN 25
#define SM_NATIVE_RA_IS_PUSHED true
#define SM_NATIVE_RA_STRIDE 16
#define SM_NATIVE_FP_POINTS_TO_SAVED_FP false
#define SM_NATIVE_CONTEXT_PADDING 0
#define SM_NATIVE_VECTOR_WORDS 2
#define SM_NATIVE_LINK_AT 32
#define SM_RELAY_SIZE 1

static inline bool sm_native_allows_marks(void)
{
    return false;
}

#endif
