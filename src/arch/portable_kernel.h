/* Part of native.h, for a CPU that has no kernel of its own. */
#ifndef SM_ARCH_PORTABLE_KERNEL_H
#define SM_ARCH_PORTABLE_KERNEL_H

static inline bool sm_native_has_kernel(sm_kernel kernel)
{
    return kernel <= SM_KERNEL_PORTABLE;
}

static inline sm_kernel sm_native_best_kernel(void)
{
    return SM_KERNEL_PORTABLE;
}

#endif
