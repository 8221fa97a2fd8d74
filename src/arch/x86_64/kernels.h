/* Part of native.h: the kernels of x86-64, on any system. */
#ifndef SM_ARCH_X86_64_KERNELS_H
#define SM_ARCH_X86_64_KERNELS_H

#define SM_NATIVE_HAS_AVX2_KERNEL

static inline bool sm_native_has_kernel(sm_kernel kernel)
{
    __builtin_cpu_init();
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    return kernel <= SM_KERNEL_PORTABLE || (kernel == SM_KERNEL_AVX2 && has_avx2);
}

/* The AVX2 kernel leans on PDEP and PEXT, which take hundreds of cycles on AMD before Zen 3. */
static inline sm_kernel sm_native_best_kernel(void)
{
    return sm_native_has_kernel(SM_KERNEL_AVX2) && !__builtin_cpu_is("amdfam15h") &&
                   !__builtin_cpu_is("amdfam17h")
               ? SM_KERNEL_AVX2
               : SM_KERNEL_PORTABLE;
}

#endif
