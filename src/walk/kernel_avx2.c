/* The kernel with AVX2 and BMI2, which list eight slots with no branch. */
#include "walk/kernel.h"

#include <immintrin.h>

#define KERNEL sm_kernel_avx2
#define KERNEL_COUNTING sm_kernel_avx2_counting
#define KERNEL_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))

/* Each byte of `distances`, shifted left by `shift`, is a slot's distance from the origin. */
KERNEL_TARGET SM_INLINE void list_eight(void ***out, uint64_t origin, uint64_t distances, int shift)
{
    __m256i origins = _mm256_set1_epi64x((long long)origin);
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++, distances >>= 32) {
        __m256i four = _mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int)distances));
        _mm256_storeu_si256((__m256i *)out + i,
                            _mm256_add_epi64(origins, _mm256_slli_epi64(four, shift)));
    }
}

KERNEL_TARGET SM_INLINE void ***list_mask(void ***out, uint64_t origin, uint64_t mask)
{
    /* Widens each bit to four, and so picks the set bits' numbers out of a list of all sixteen. */
    uint64_t numbers = _pext_u64(0xfedcba9876543210, _pdep_u64(mask, 0x1111111111111111) * 15);
    uint64_t count = (uint64_t)_mm_popcnt_u64(mask);
    /* Each number goes to a byte of its own, times the size of a word. */
    list_eight(out, origin, _pdep_u64(numbers, 0x7878787878787878), 0);
    if (SM_UNLIKELY(count > 8))
        list_eight(out + 8, origin, _pdep_u64(numbers >> 32, 0x7878787878787878), 0);
    return out + count;
}

KERNEL_TARGET SM_INLINE void list_places(void ***out, uint64_t origin, const uint8_t *places,
                                         size_t count)
{
    size_t done = 0;
    do
        list_eight(out + done, origin, sm_load(places + done, 8, false), 3);
    while (SM_UNLIKELY((done += 8) < count));
}

#include "walk/kernel_loop.h"
