#include "support/kernels.h"

#include "walk/kernel.h"

#ifdef HAVE_AVX512_MODEL
/* So that a CPU without AVX-512 tests that kernel's logic too, SIMDe stands in for the hardware. */
#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#ifndef _mm512_cvtepi16_epi64
#define _mm512_cvtepi16_epi64 widen_eight
static __m512i widen_eight(__m128i packed)
{
    int16_t at[8];
    memcpy(at, &packed, sizeof at);
    return _mm512_set_epi64(at[7], at[6], at[5], at[4], at[3], at[2], at[1], at[0]);
}
#endif

#define KERNEL avx512_model
#define KERNEL_TARGET
static sm_kernel_fn avx512_model;
#include "walk/kernel_avx512.c" /* NOLINT(bugprone-suspicious-include) */
#endif

#define MODELLED_KERNEL (SM_KERNEL_AVX512 + 1)

static bool find_kernel(int kernel, sm_kernel_fn **function)
{
#ifdef HAVE_AVX512_MODEL
    *function = avx512_model;
    if (kernel == MODELLED_KERNEL)
        return true;
#endif
    return sm_choose_kernel(&(sm_kernel){(sm_kernel)kernel}, function, NULL) == SM_OK;
}

void add_for_each_kernel(TCase *tests, const TTest *test)
{
    for (int kernel = SM_KERNEL_STEPPER; kernel <= MODELLED_KERNEL; kernel++) {
        sm_kernel_fn *function;
        if (find_kernel(kernel, &function))
            tcase_add_loop_test(tests, test, kernel, kernel + 1);
    }
}

void use_kernel(sm_index *index, int kernel)
{
    ck_assert(find_kernel(kernel, &index->kernel));
}
