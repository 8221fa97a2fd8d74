/* All that is particular to the CPU that the library runs on, beside capture.S. */
#ifndef SM_ARCH_NATIVE_H
#define SM_ARCH_NATIVE_H

#include "arch/registers.h"

#include <stackmap/scan.h>
#include <sys/auxv.h>
#include <ucontext.h>

#if defined(__x86_64__)

#define SM_NATIVE_PRESERVED 6
#define SM_NATIVE_ROOT_COLUMNS 6
#define SM_NATIVE_SP_COLUMN 15
#define SM_NATIVE_RA_IS_PUSHED true
#define SM_NATIVE_RA_STRIDE 16 /* By the ABI, a return address is the upper word of 16 bytes. */

/* The block that capture.S pushes, up to the return address that its caller pushed. */
struct sm_context {
    sm_context *home;                    /* Itself, unless this is a copy of the stack. */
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

static inline bool sm_native_has_kernel(sm_kernel kernel)
{
    __builtin_cpu_init();
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    return kernel <= SM_KERNEL_PORTABLE || (kernel == SM_KERNEL_AVX2 && has_avx2) ||
           (kernel == SM_KERNEL_AVX512 && has_avx2 && __builtin_cpu_supports("avx512f"));
}

/* The AVX2 kernel leans on PDEP and PEXT, which take hundreds of cycles on AMD before Zen 3. */
static inline sm_kernel sm_native_best_kernel(void)
{
    return sm_native_has_kernel(SM_KERNEL_AVX2) && !__builtin_cpu_is("amdfam15h") &&
                   !__builtin_cpu_is("amdfam17h")
               ? SM_KERNEL_AVX2
               : SM_KERNEL_PORTABLE;
}

static inline bool sm_native_has_memory_tags(void)
{
    return false;
}

static inline uint64_t sm_suspend_tag_checks(bool has_tags)
{
    return has_tags;
}

static inline void sm_resume_tag_checks(bool has_tags, uint64_t earlier)
{
    (void)has_tags, (void)earlier;
}

#elif defined(__aarch64__)

#define SM_NATIVE_PRESERVED 19
#define SM_NATIVE_ROOT_COLUMNS 11
#define SM_NATIVE_SP_COLUMN 38
#define SM_NATIVE_RA_IS_PUSHED false
#define SM_NATIVE_RA_STRIDE 8

/* The whole frame of a stub in capture.S. */
struct sm_context {
    sm_context *home; /* Itself, unless this is a copy of the stack. */
    uint64_t padding;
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

static inline bool sm_native_has_kernel(sm_kernel kernel)
{
    return kernel <= SM_KERNEL_PORTABLE;
}

static inline sm_kernel sm_native_best_kernel(void)
{
    return SM_KERNEL_PORTABLE;
}

static inline bool sm_native_has_memory_tags(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_MTE;
}

/*
 * With memory tagging, a read of a neighbour's word faults even inside a mapped page. The TCO
 * register turns that off for this thread. Older assemblers know it only by its number.
 */
SM_INLINE uint64_t sm_suspend_tag_checks(bool has_tags)
{
    uint64_t earlier = 0;
    if (has_tags)
        __asm__ volatile("mrs %0, s3_3_c4_c2_7; msr s3_3_c4_c2_7, %1"
                         : "=&r"(earlier)
                         : "r"(SM_BIT(25))
                         : "memory");
    return earlier;
}

SM_INLINE void sm_resume_tag_checks(bool has_tags, uint64_t earlier)
{
    if (has_tags)
        __asm__ volatile("msr s3_3_c4_c2_7, %0" : : "r"(earlier) : "memory");
}

#endif

/* The addresses to which the callees of sm_enter() and sm_reenter() return. */
extern const char sm_enter_return[] __attribute__((visibility("hidden")));
extern const char sm_reenter_return[] __attribute__((visibility("hidden")));

/* sm_park() for the library's own use, which no world takes for a fiber's yield. */
void sm_capture(sm_parked_fn *fn, void *data);

/* Calls `fn`, and then `then`, even if an exception or a cancellation leaves `fn`. */
void sm_call_then(void (*fn)(void *data), void *data, void (*then)(void *data), void *then_data);

/* What the stubs call. All but sm_scan_parked_with() are given the registers just saved. */
sm_status sm_scan_captured(sm_index *index, sm_context *context, sm_visit_fn *visit, void *data,
                           sm_error *err);
sm_status sm_scan_captured_with(sm_index *index, sm_context *context,
                                const sm_scan_options *options, sm_visit_fn *visit, void *data,
                                sm_error *err);
sm_status sm_scan_parked_with(sm_index *index, sm_context *context, const sm_scan_options *options,
                              sm_visit_fn *visit, void *data, sm_error *err);
void sm_park_captured(sm_parked_fn *fn, void *data, sm_context *context);

SM_INLINE void sm_registers_from_context(sm_registers *regs, sm_context *context, uint64_t pc_mask)
{
    regs->arch = SM_NATIVE_ARCH;
    regs->memory = NULL;
    regs->pc = context->return_address & pc_mask;
    regs->pc_at = (uintptr_t)&context->return_address;
    regs->sp = (uintptr_t)(context + 1);
    regs->delta = (uintptr_t)context - (uintptr_t)context->home;
    regs->known = SM_BIT(SM_NATIVE_PRESERVED) - 1;
    regs->by_value = regs->doubtful = regs->claimed = 0;
#pragma GCC unroll 19
    for (int column = 0; column < SM_NATIVE_PRESERVED; column++)
        regs->at[column] = (uintptr_t)&context->saved[column];
}

#endif
