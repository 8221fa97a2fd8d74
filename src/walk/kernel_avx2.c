#include "walk/kernel.h"
#include "walk/scanner.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define KERNEL sm_kernel_avx2
#define KERNEL_TARGET __attribute__((target("avx2,bmi,bmi2")))

/* AVX2 compares only signed lanes, so both sides are offset by 2^63. */
typedef struct filter {
    __m256i start[2], length[2];
} filter;

KERNEL_TARGET SM_INLINE void filter_init(filter *in_code, uint64_t spans[2][2], uint64_t pc_mask)
{
    (void)pc_mask;
    for (int i = 0; i < 2; i++) {
        in_code->start[i] = _mm256_set1_epi64x((long long)(spans[i][0] ^ SM_BIT(63)));
        in_code->length[i] =
            _mm256_set1_epi64x((long long)((spans[i][1] - spans[i][0]) ^ SM_BIT(63)));
    }
}

KERNEL_TARGET SM_INLINE uint64_t filter_line(const filter *in_code, const uint64_t *words)
{
    __m256i upper = _mm256_permute4x64_epi64(
        _mm256_unpackhi_epi64(((const __m256i *)words)[0], ((const __m256i *)words)[1]), 0xd8);
    __m256i inside = _mm256_or_si256(
        _mm256_cmpgt_epi64(in_code->length[0], _mm256_sub_epi64(upper, in_code->start[0])),
        _mm256_cmpgt_epi64(in_code->length[1], _mm256_sub_epi64(upper, in_code->start[1])));
    return (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(inside));
}

KERNEL_TARGET SM_INLINE uint64_t filter_lines(const filter *in_code, const uint64_t *words)
{
    return filter_line(in_code, words) | filter_line(in_code, words + 8) << 4;
}

KERNEL_TARGET SM_INLINE size_t probe(const char *bucket, uint32_t key)
{
    __m256i keys = _mm256_set1_epi32((int)key);
    __m256i low = _mm256_cmpeq_epi32(((const __m256i *)bucket)[0], keys);
    __m256i high = _mm256_cmpeq_epi32(((const __m256i *)bucket)[1], keys);
    uint64_t equal =
        (unsigned)_mm256_movemask_epi8(low) | (uint64_t)(unsigned)_mm256_movemask_epi8(high) << 32;
    return _tzcnt_u64(equal) & (SM_CACHE_LINE - SM_WORD);
}

KERNEL_TARGET SM_INLINE void expand_roots(void ***out, uint64_t sp, const int16_t *offsets)
{
    __m256i sps = _mm256_set1_epi64x((long long)sp);
#pragma GCC unroll 2
    for (int i = 0; i < SM_INLINE_ROOTS; i += 4) {
        __m256i four = _mm256_cvtepi16_epi64(_mm_loadl_epi64((const __m128i *)(offsets + i)));
        _mm256_storeu_si256((__m256i *)(out + i), _mm256_add_epi64(sps, four));
    }
}

#include "walk/kernel_loop.h"

#endif
