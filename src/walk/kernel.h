/*
 * The *kernel* is the scan's fast path. It takes frames until the scan is done or it meets one that
 * needs the walker, and it makes no error itself. kernel_loop.h is the place to read it.
 */
#ifndef SM_WALK_KERNEL_H
#define SM_WALK_KERNEL_H

#include "walk/batch.h"

/* The same source, compiled for each instruction set, and with or without counting frames. */
void sm_kernel_portable(sm_batch *batch);
void sm_kernel_portable_counting(sm_batch *batch);
void sm_kernel_avx2(sm_batch *batch);
void sm_kernel_avx2_counting(sm_batch *batch);

SM_INLINE void sm_run_kernel(sm_batch *batch)
{
    const sm_walker *walker = &batch->scanner->walker;
    const sm_index *index = walker->index;
    if (index->kernel == SM_KERNEL_STEPPER || walker->interrupted || !walker->regs.pc_at ||
        (walker->regs.pc_at | walker->regs.sp) % SM_WORD)
        return;
#ifdef SM_NATIVE_HAS_AVX2_KERNEL
    if (index->kernel == SM_KERNEL_AVX2) {
        (index->recorder ? sm_kernel_avx2_counting : sm_kernel_avx2)(batch);
        return;
    }
#endif
    (index->recorder ? sm_kernel_portable_counting : sm_kernel_portable)(batch);
}

SM_INLINE void sm_prefetch_cache(const void *cache)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < SM_CACHE_ENTRIES * sizeof(sm_entry); at += SM_CACHE_LINE)
        __builtin_prefetch(sm_pointer((uintptr_t)cache + at));
}

/* A scan's first act, so that all that it will need of the main table arrives together. */
SM_INLINE void sm_prefetch_for_scan(sm_index *index)
{
    __builtin_prefetch(atomic_load_explicit(&index->tables.main, memory_order_relaxed));
    __builtin_prefetch(atomic_load_explicit(&index->tables.main_witness, memory_order_relaxed)
                           ?: index);
    sm_rule_cache_prefetch(&index->foreign_rules, atomic_load_explicit(&index->newest_foreign_lines,
                                                                       memory_order_relaxed));
    const void *cache = atomic_load_explicit(&index->tables.main_cache, memory_order_relaxed);
    if (cache)
        sm_prefetch_cache(cache);
}

#endif
