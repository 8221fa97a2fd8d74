#include "unwind/rule_cache.h"

#define LOAD SM_CACHE_LOAD
#define STORE(object, value) atomic_store_explicit(&(object), value, memory_order_release)

/* A stale line if there is one; otherwise the ways take turns. */
static sm_cached_rule *choose_victim(sm_cached_rule *set, uint64_t generation)
{
    uint64_t writes = 0;
    for (int way = 0; way < SM_RULE_CACHE_WAYS; way++) {
        uint64_t stamp = LOAD(set[way].stamp);
        if (stamp >> SM_WRITE_COUNT_BITS != generation)
            return &set[way];
        writes += stamp / 2;
    }
    return &set[writes % SM_RULE_CACHE_WAYS];
}

uint8_t sm_rule_cache_put(sm_rule_cache *cache, uint64_t generation, sm_return_address address,
                          const sm_rule *rule, bool may_be_closed)
{
    sm_cached_rule *line = choose_victim(sm_rule_cache_set(cache, address), generation);
    uint8_t number = (uint8_t)(((uintptr_t)line - (uintptr_t)cache) / sizeof *line);
    uint64_t stamp = LOAD(line->stamp);
    if (stamp % 2 || !atomic_compare_exchange_strong(&line->stamp, &stamp, stamp + 1))
        return number;

    uint64_t words[SM_RULE_WORDS];
    memcpy(words, rule, sizeof words);
    STORE(line->address, address.value | (may_be_closed ? SM_MAY_BE_CLOSED : 0));
    for (size_t i = 0; i < SM_RULE_WORDS; i++)
        STORE(line->words[i], words[i]);
    STORE(line->stamp,
          generation << SM_WRITE_COUNT_BITS | (stamp + 2) % SM_BIT(SM_WRITE_COUNT_BITS));
    return number;
}
