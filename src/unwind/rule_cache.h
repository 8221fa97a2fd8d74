/*
 * Rules of foreign frames by return address, shared by all scanning threads without a lock.
 *
 * Each line has a sequence number that is odd while a thread writes it. A reader that meets a
 * change treats the line as absent, and a writer that meets one gives up, so nobody waits.
 * Lines of another generation are absent too: a new one starts whenever code comes or goes.
 */
#ifndef SM_UNWIND_RULE_CACHE_H
#define SM_UNWIND_RULE_CACHE_H

#include "unwind/rule.h"

#include <stdatomic.h>

#define SM_RULE_CACHE_SETS 128
#define SM_RULE_CACHE_WAYS 2
#define SM_RULE_WORDS (sizeof(sm_rule) / sizeof(uint64_t))

typedef struct sm_cached_rule {
    _Alignas(SM_CACHE_LINE) _Atomic uint64_t sequence;
    _Atomic uint64_t generation;
    _Atomic uint64_t pc;
    _Atomic uint64_t words[SM_RULE_WORDS];
} sm_cached_rule;

/* A zeroed cache is empty, as generations start at 1. */
typedef struct sm_rule_cache {
    sm_cached_rule sets[SM_RULE_CACHE_SETS][SM_RULE_CACHE_WAYS];
} sm_rule_cache;

/* Acquire and release on every word order them against the sequence number without a fence. */
#define SM_CACHE_LOAD(object) atomic_load_explicit(&(object), memory_order_acquire)

SM_INLINE sm_cached_rule *sm_rule_cache_set(sm_rule_cache *cache, uint64_t pc)
{
    return cache->sets[(pc * UINT64_C(0x9e3779b97f4a7c15) >> 32) * SM_RULE_CACHE_SETS >> 32];
}

/* Fills `saved_at` only as far as the architecture has callee-saved registers. */
SM_INLINE bool sm_rule_cache_get(sm_rule_cache *cache, size_t preserved_count, uint64_t generation,
                                 uint64_t pc, sm_rule *rule)
{
    size_t used = offsetof(sm_rule, saved_at) + preserved_count * sizeof rule->saved_at[0];
    sm_cached_rule *line = sm_rule_cache_set(cache, pc);
    for (int way = 0; way < SM_RULE_CACHE_WAYS; way++, line++) {
        uint64_t sequence = SM_CACHE_LOAD(line->sequence);
        if (SM_CACHE_LOAD(line->pc) != pc || SM_CACHE_LOAD(line->generation) != generation)
            continue;
#pragma GCC unroll 12
        for (size_t i = 0; i * sizeof(uint64_t) < used; i++) {
            uint64_t word = SM_CACHE_LOAD(line->words[i]);
            memcpy((char *)rule + i * sizeof word, &word, sizeof word);
        }
        return sequence % 2 == 0 && SM_CACHE_LOAD(line->sequence) == sequence;
    }
    return false;
}

void sm_rule_cache_put(sm_rule_cache *cache, uint64_t generation, uint64_t pc, const sm_rule *rule);

#endif
