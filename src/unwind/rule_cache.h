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

/* Fills `saved_at` only as far as the architecture has callee-saved registers. */
bool sm_rule_cache_get(sm_rule_cache *cache, const sm_arch *arch, uint64_t generation, uint64_t pc,
                       sm_rule *rule);
void sm_rule_cache_put(sm_rule_cache *cache, uint64_t generation, uint64_t pc, const sm_rule *rule);

#endif
