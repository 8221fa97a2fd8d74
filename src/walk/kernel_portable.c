/* The kernel in plain C. */
#include "walk/kernel.h"

#define KERNEL sm_kernel_portable
#define KERNEL_COUNTING sm_kernel_portable_counting
#define KERNEL_TARGET

/* Nine frames in ten have no more roots than this, and so have no branch to mispredict. */
#define USUAL_ROOTS 4

SM_INLINE void ***list_mask(void ***out, uint64_t origin, uint64_t mask)
{
    do {
#pragma GCC unroll 4
        for (int i = 0; i < USUAL_ROOTS; i++) {
            *out = sm_pointer(origin +
                              SM_WORD * (uint64_t)__builtin_ctzll(mask | SM_BIT(SM_MASK_WORDS)));
            out += mask != 0;
            mask &= mask - 1;
        }
    } while (SM_UNLIKELY(mask));
    return out;
}

SM_INLINE void list_places(void ***out, uint64_t origin, const uint8_t *places, size_t count)
{
    size_t done = 0;
    do {
#pragma GCC unroll 4
        for (int i = 0; i < USUAL_ROOTS; i++, done++)
            out[done] = sm_pointer(origin + (uint64_t)places[done] * SM_WORD);
    } while (done < count);
}

#include "walk/kernel_loop.h"
