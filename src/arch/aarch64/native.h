/* Part of native.h: AArch64. */
#ifndef SM_ARCH_AARCH64_NATIVE_H
#define SM_ARCH_AARCH64_NATIVE_H

#include "arch/portable_kernel.h"

#ifdef __APPLE__
/* The system's libraries sign return addresses, in the bits above these. */
#define SM_ADDRESS_BITS 47
#include "arch/plain_addresses.h"
#define sm_native_allows_marks() true
#else
#include "arch/aarch64/linux_addresses.h"
#endif

#define SM_NATIVE_ARCH (&sm_arch_aarch64)
#define SM_NATIVE_PRESERVED 19
#define SM_NATIVE_ROOT_COLUMNS 11
#define SM_NATIVE_SP_COLUMN 38
#define SM_NATIVE_RA_IS_PUSHED false
#define SM_NATIVE_RA_STRIDE 8
#define SM_NATIVE_FP_POINTS_TO_SAVED_FP true
#define SM_NATIVE_CONTEXT_PADDING 1
#define SM_NATIVE_VECTOR_WORDS 1
#define SM_NATIVE_LINK_AT 0
#define SM_RELAY_SIZE 4
#define SM_NATIVE_FIRST_RETURN(machine) ((machine).regs[30])

#endif
