/* The kernel on the compiler's 128-bit vectors, which become SSE2 or NEON. */
#include "walk/kernel.h"
#include "walk/kernel_state.h"

#define KERNEL sm_kernel_portable
#define KERNEL_TARGET

typedef uint64_t two_words __attribute__((vector_size(16), may_alias));
typedef uint32_t four_halves __attribute__((vector_size(16), may_alias));

typedef struct filter {
    uint64_t start[2], end[2], pc_mask;
} filter;

SM_INLINE void filter_init(filter *in_code, uint64_t spans[2][2], uint64_t pc_mask)
{
    *in_code = (filter){{spans[0][0], spans[1][0]}, {spans[0][1], spans[1][1]}, pc_mask};
}

/* SSE2 cannot compare 64-bit lanes, so this goes by the signs of differences. */
SM_INLINE uint64_t filter_lines(const filter *in_code, const uint64_t *words)
{
    two_words bits = {0, 0};
    const int stride = SM_NATIVE_RA_STRIDE / SM_WORD;
#pragma GCC unroll 8
    for (int i = 0; i < 8 / stride; i++) {
        const uint64_t *last = words + 2 * stride * (i + 1) - 1;
        two_words pair = (two_words){last[-stride], last[0]} & in_code->pc_mask;
        two_words inside = (~(pair - in_code->start[0]) & (pair - in_code->end[0])) |
                           (~(pair - in_code->start[1]) & (pair - in_code->end[1]));
        bits |= inside >> 63 << 2 * i;
    }
    return bits[0] | bits[1] << 1;
}

SM_INLINE size_t probe(const char *bucket, uint32_t key)
{
    four_halves offsets = {0};
#pragma GCC unroll 4
    for (uint32_t i = 0; i < 4; i++) {
        four_halves equal = (four_halves)(((const four_halves *)bucket)[i] == key);
        offsets |= equal & (four_halves){16 * i, 0, 16 * i + 8, 0};
    }
    return offsets[0] | offsets[2];
}

SM_INLINE void expand_roots(void ***out, uint64_t sp, const int16_t *offsets)
{
#pragma GCC unroll 8
    for (int i = 0; i < SM_INLINE_ROOTS; i++)
        out[i] = sm_pointer(sp + (uint64_t)offsets[i]);
}

#include "walk/kernel_loop.h"
