/*
 * Rules of this process's foreign frames by return address, shared by all threads without a lock.
 *
 * Each line has a stamp, which holds a generation and counts writes, and is odd during one. A
 * reader that sees the stamp change treats the line as absent, and a writer gives up, so nobody
 * waits. Starting a new generation empties the cache.
 */
#ifndef SM_UNWIND_RULE_CACHE_H
#define SM_UNWIND_RULE_CACHE_H

#include "arch/native.h"
#include "base/address.h"
#include "unwind/rule.h"

#include <stdatomic.h>

#define SM_RULE_CACHE_SETS 128
#define SM_RULE_CACHE_WAYS 2
#define SM_WRITE_COUNT_BITS 24

/* A rule as far as this CPU has callee-saved registers. On x86-64 a line is then 64 bytes. */
#define SM_RULE_WORDS ((offsetof(sm_rule, saved_at[SM_NATIVE_PRESERVED]) + 7) / 8)

typedef struct sm_cached_rule {
    _Alignas(SM_CACHE_LINE) _Atomic uint64_t stamp;
    _Atomic uint64_t address;
    _Atomic uint64_t words[SM_RULE_WORDS];
} sm_cached_rule;

_Static_assert(SM_RULE_CACHE_SETS *SM_RULE_CACHE_WAYS <= 256, "a line's number is one byte");

/* A zeroed cache is empty, as generations start at 1. */
typedef struct sm_rule_cache {
    sm_cached_rule sets[SM_RULE_CACHE_SETS][SM_RULE_CACHE_WAYS];
} sm_rule_cache;

/* Acquire and release on every word order them against the stamp without a fence. */
#define SM_CACHE_LOAD(object) atomic_load_explicit(&(object), memory_order_acquire)

SM_INLINE sm_cached_rule *sm_rule_cache_set(sm_rule_cache *cache, sm_return_address address)
{
    uint64_t hash = address.value * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return cache->sets[hash * SM_RULE_CACHE_SETS >> 32];
}

/* In a line's address: its code may have been closed since. */
#define SM_MAY_BE_CLOSED SM_BIT(63)

SM_INLINE bool sm_rule_cache_get(sm_rule_cache *cache, uint64_t generation,
                                 sm_return_address address, sm_rule *rule, bool *may_be_closed)
{
    sm_cached_rule *line = sm_rule_cache_set(cache, address);
    for (int way = 0; way < SM_RULE_CACHE_WAYS; way++, line++) {
        uint64_t stamp = SM_CACHE_LOAD(line->stamp);
        uint64_t there = SM_CACHE_LOAD(line->address);
        if ((there & ~SM_MAY_BE_CLOSED) != address.value ||
            stamp >> SM_WRITE_COUNT_BITS != generation)
            continue;
        *may_be_closed = there & SM_MAY_BE_CLOSED;
#pragma GCC unroll 15
        for (size_t i = 0; i < SM_RULE_WORDS; i++) {
            uint64_t word = SM_CACHE_LOAD(line->words[i]);
            memcpy((char *)rule + i * sizeof word, &word, sizeof word);
        }
        return stamp % 2 == 0 && SM_CACHE_LOAD(line->stamp) == stamp;
    }
    return false;
}

/* A stack's foreign frames are few and nearly always the same. `lines` has a number in each byte.
 */
SM_INLINE void sm_rule_cache_prefetch(const sm_rule_cache *cache, uint64_t lines)
{
    for (; lines; lines >>= 8)
        __builtin_prefetch(
            &cache->sets[(lines & 0xff) / SM_RULE_CACHE_WAYS][lines % SM_RULE_CACHE_WAYS]);
}

/* Returns the number of the line that it chose. */
uint8_t sm_rule_cache_put(sm_rule_cache *cache, uint64_t generation, sm_return_address address,
                          const sm_rule *rule, bool may_be_closed);

#endif
