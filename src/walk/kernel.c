#include "walk/kernel.h"

/* Memcheck would report look-ahead's compares of words that nobody has written. */
static bool under_memcheck(void)
{
    const char *preloaded = secure_getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload_memcheck");
}

static sm_kernel_fn *vector_kernel(sm_kernel kernel)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    bool has_bmi = __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    if (kernel == SM_KERNEL_AVX512 && has_bmi && __builtin_cpu_supports("avx512f"))
        return sm_kernel_avx512;
    if (kernel == SM_KERNEL_AVX2 && has_bmi && __builtin_cpu_supports("avx2"))
        return sm_kernel_avx2;
#endif
    return kernel == SM_KERNEL_PORTABLE ? sm_kernel_portable : NULL;
}

sm_status sm_choose_kernel(sm_kernel *kernel, sm_kernel_fn **function, sm_error *err)
{
    if (*kernel == SM_KERNEL_AUTO) {
        *kernel = under_memcheck() ? SM_KERNEL_STEPPER : SM_KERNEL_AVX512;
        while (*kernel != SM_KERNEL_STEPPER && !vector_kernel(*kernel))
            --*kernel;
    }
    *function = vector_kernel(*kernel);
    if (!*function && *kernel != SM_KERNEL_STEPPER)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "this CPU cannot run kernel %u",
                       (unsigned)*kernel);
    return SM_OK;
}
