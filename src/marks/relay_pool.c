#include "marks/relay_pool.h"

#include "base/hash.h"

#define RELAYS_TO_TRY 16

sm_relay sm_relays[SM_RELAYS];

SM_INLINE uint64_t key_for(sm_return_address target, uint16_t owner)
{
    return owner * SM_ADDRESS_LIMIT | target.value;
}

SM_INLINE size_t first_to_try(uint64_t key)
{
    return sm_hash_word(0, key) >> (64 - SM_RELAY_BITS);
}

SM_HOT void sm_prefetch_relay(sm_return_address target, uint16_t owner)
{
    __builtin_prefetch(&sm_relays[first_to_try(key_for(target, owner))]);
}

SM_INLINE uint64_t mark_for(sm_return_address target, uint16_t owner, bool may_take_relay)
{
    uint64_t key = key_for(target, owner);
    size_t first = first_to_try(key);
    for (size_t i = first; i < first + RELAYS_TO_TRY; i++) {
        sm_relay *relay = &sm_relays[i % SM_RELAYS];
        uint64_t there = relay->key;
        if (!there && !may_take_relay)
            break;
        if (there != key &&
            (there || (!atomic_compare_exchange_strong(&relay->key, &there, key) && there != key)))
            continue;
        /* The thread that took the relay may not have come this far yet. */
        if (relay->target != target.value)
            relay->target = target.value;
        return (uintptr_t)sm_relay_code + i % SM_RELAYS * SM_RELAY_SIZE;
    }
    return 0;
}

SM_HOT uint64_t sm_find_mark(sm_return_address target, uint16_t owner)
{
    return mark_for(target, owner, false);
}

uint64_t sm_make_mark(sm_return_address target, uint16_t owner)
{
    return mark_for(target, owner, true);
}

/* Other code can lie between the module's functions, or share one of them. */
void sm_free_relays(sm_registry *registry, const sm_module *retired, uint16_t owner)
{
    sm_span span = sm_module_span(retired);
    for (sm_relay *relay = sm_relays; relay < sm_relays + SM_RELAYS; relay++) {
        uint64_t key = atomic_load_explicit(&relay->key, memory_order_relaxed);
        sm_code_address call = sm_call_before((sm_return_address){key % SM_ADDRESS_LIMIT});
        if (sm_span_has(span, call.value) && key / SM_ADDRESS_LIMIT == owner &&
            !sm_registry_range_at(registry, call))
            relay->key = 0;
    }
}

uint16_t sm_new_owner(void)
{
    static _Atomic size_t given;
    size_t owner = ++given;
    return owner <= UINT16_MAX ? (uint16_t)owner : SM_NO_OWNER;
}
