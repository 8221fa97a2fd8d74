/* Part of native.h: the kernels of x86-64, on any system. */
#ifndef SM_ARCH_X86_64_KERNELS_H
#define SM_ARCH_X86_64_KERNELS_H

#include <cpuid.h>

#define SM_NATIVE_HAS_AVX2_KERNEL

enum {
    SM_CPU_WAS_ASKED = 1,
    SM_CPU_HAS_AVX2 = 2,
    SM_CPU_IS_SLOW_AT_PDEP = 4,
};

/* __builtin_cpu_supports() needs a library that some compilers lack. */
static inline unsigned sm_ask_cpu(void)
{
    const unsigned first = bit_POPCNT | bit_OSXSAVE | bit_AVX,
                   later = bit_AVX2 | bit_BMI | bit_BMI2;
    const unsigned saves_wide_vectors = 6;
    unsigned a, b, c, d, leaves, maker;
    __cpuid(0, leaves, maker, c, d);
    __cpuid(1, a, b, c, d);
    unsigned family = (a >> 8 & 15) + (a >> 20 & 255);
    if (leaves < 7 || (c & first) != first)
        return SM_CPU_WAS_ASKED;
    __cpuid_count(7, 0, a, b, c, d);
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    bool has_avx2 = (b & later) == later && (a & saves_wide_vectors) == saves_wide_vectors;
    /* PDEP and PEXT take hundreds of cycles on AMD before Zen 3. */
    bool is_slow = maker != signature_INTEL_ebx && family >= 0x15 && family < 0x19;
    return SM_CPU_WAS_ASKED | (has_avx2 ? SM_CPU_HAS_AVX2 : 0) |
           (is_slow ? SM_CPU_IS_SLOW_AT_PDEP : 0);
}

/* In a virtual machine each question takes many microseconds. */
static inline unsigned sm_cpu_facts(void)
{
    static _Atomic unsigned facts;
    unsigned known = facts;
    if (!known)
        facts = known = sm_ask_cpu();
    return known;
}

static inline bool sm_native_has_kernel(sm_kernel kernel)
{
    return kernel <= SM_KERNEL_PORTABLE ||
           (kernel == SM_KERNEL_AVX2 && sm_cpu_facts() & SM_CPU_HAS_AVX2);
}

static inline sm_kernel sm_native_best_kernel(void)
{
    return sm_native_has_kernel(SM_KERNEL_AVX2) && !(sm_cpu_facts() & SM_CPU_IS_SLOW_AT_PDEP)
               ? SM_KERNEL_AVX2
               : SM_KERNEL_PORTABLE;
}

#endif
