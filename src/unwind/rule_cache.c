#include "unwind/rule_cache.h"

#include "base/hash.h"

/* Acquire and release on every word order them against the sequence number without a fence. */
#define LOAD(object) atomic_load_explicit(&(object), memory_order_acquire)
#define STORE(object, value) atomic_store_explicit(&(object), value, memory_order_release)

static sm_cached_rule *set_for(sm_rule_cache *cache, uint64_t pc)
{
    return cache->sets[sm_hash_word(0, pc) % SM_RULE_CACHE_SETS];
}

bool sm_rule_cache_get(sm_rule_cache *cache, const sm_arch *arch, uint64_t generation, uint64_t pc,
                       sm_rule *rule)
{
    size_t used = offsetof(sm_rule, saved_at) + arch->preserved_count * sizeof rule->saved_at[0];
    sm_cached_rule *line = set_for(cache, pc);
    for (int way = 0; way < SM_RULE_CACHE_WAYS; way++, line++) {
        uint64_t sequence = LOAD(line->sequence);
        if (LOAD(line->pc) != pc || LOAD(line->generation) != generation)
            continue;
        for (size_t i = 0; i * sizeof(uint64_t) < used; i++) {
            uint64_t word = LOAD(line->words[i]);
            memcpy((char *)rule + i * sizeof word, &word, sizeof word);
        }
        return sequence % 2 == 0 && LOAD(line->sequence) == sequence;
    }
    return false;
}

/* A stale line if there is one; otherwise the ways take turns. */
static sm_cached_rule *choose_victim(sm_cached_rule *set, uint64_t generation)
{
    uint64_t writes = 0;
    for (int way = 0; way < SM_RULE_CACHE_WAYS; way++) {
        if (LOAD(set[way].generation) != generation)
            return &set[way];
        writes += LOAD(set[way].sequence) / 2;
    }
    return &set[writes % SM_RULE_CACHE_WAYS];
}

void sm_rule_cache_put(sm_rule_cache *cache, uint64_t generation, uint64_t pc, const sm_rule *rule)
{
    sm_cached_rule *line = choose_victim(set_for(cache, pc), generation);
    uint64_t sequence = LOAD(line->sequence);
    if (sequence % 2 || !atomic_compare_exchange_strong(&line->sequence, &sequence, sequence + 1))
        return;

    uint64_t words[SM_RULE_WORDS];
    memcpy(words, rule, sizeof words);
    STORE(line->generation, generation);
    STORE(line->pc, pc);
    for (size_t i = 0; i < SM_RULE_WORDS; i++)
        STORE(line->words[i], words[i]);
    STORE(line->sequence, sequence + 2);
}
