/* A bucket, a line of the stack and a step's roots are each one AVX-512 vector. */
#include "walk/kernel.h"
#include "walk/scanner.h"

#if defined(__x86_64__)

/* The tests also compile this file against a software model of the instructions. */
#ifndef KERNEL
#include <immintrin.h>
#define KERNEL sm_kernel_avx512
#define KERNEL_TARGET __attribute__((target("avx512f,bmi,bmi2")))
#endif

typedef struct filter {
    __m512i start[2], length[2];
} filter;

KERNEL_TARGET SM_INLINE void filter_init(filter *in_code, uint64_t spans[2][2], uint64_t pc_mask)
{
    (void)pc_mask;
    for (int i = 0; i < 2; i++) {
        in_code->start[i] = _mm512_set1_epi64((long long)spans[i][0]);
        in_code->length[i] = _mm512_set1_epi64((long long)(spans[i][1] - spans[i][0]));
    }
}

KERNEL_TARGET SM_INLINE uint64_t filter_lines(const filter *in_code, const uint64_t *words)
{
    __m512i upper = _mm512_permutex2var_epi64(((const __m512i *)words)[0],
                                              _mm512_set_epi64(15, 13, 11, 9, 7, 5, 3, 1),
                                              ((const __m512i *)words)[1]);
    unsigned outside =
        _mm512_cmpge_epu64_mask(_mm512_sub_epi64(upper, in_code->start[0]), in_code->length[0]) &
        _mm512_cmpge_epu64_mask(_mm512_sub_epi64(upper, in_code->start[1]), in_code->length[1]);
    return outside ^ 0xff;
}

KERNEL_TARGET SM_INLINE size_t probe(const char *bucket, uint32_t key)
{
    unsigned equal = _mm512_cmpeq_epi32_mask(*(const __m512i *)bucket, _mm512_set1_epi32((int)key));
    return (size_t)__builtin_ctz(equal | 1U << 16) * 4 & (SM_CACHE_LINE - SM_WORD);
}

KERNEL_TARGET SM_INLINE void expand_roots(void ***out, uint64_t sp, const int16_t *offsets)
{
    __m512i all = _mm512_cvtepi16_epi64(_mm_loadu_si128((const __m128i *)offsets));
    _mm512_storeu_si512(out, _mm512_add_epi64(_mm512_set1_epi64((long long)sp), all));
}

#include "walk/kernel_loop.h"

#endif
