#include "index/relay_pool.h"

#include "base/hash.h"

#include <unwind.h>

#define RELAYS_TO_TRY 16

sm_relay sm_relays[SM_RELAYS];

static _Atomic uint64_t owners_in_use = SM_BIT(SM_NO_OWNER);

SM_INLINE uint64_t key_for(sm_return_address target, uint8_t owner, uint8_t age)
{
    return (uint64_t)owner << 56 | (uint64_t)age << 48 | target.value;
}

SM_INLINE size_t first_to_try(uint64_t key)
{
    return sm_hash_word(0, key) >> (64 - SM_RELAY_BITS);
}

SM_HOT void sm_prefetch_relay(sm_return_address target, uint8_t owner, uint8_t age)
{
    __builtin_prefetch(&sm_relays[first_to_try(key_for(target, owner, age))]);
}

SM_HOT uint64_t sm_mark_for(sm_return_address target, uint8_t owner, uint8_t age)
{
    uint64_t key = key_for(target, owner, age);
    size_t first = first_to_try(key);
    for (size_t i = first; i < first + RELAYS_TO_TRY; i++) {
        sm_relay *relay = &sm_relays[i % SM_RELAYS];
        uint64_t there = relay->key;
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

/* Other code can lie between the module's functions, or share one of them. */
void sm_free_relays(sm_registry *registry, const sm_module *retired, uint8_t owner)
{
    sm_code_extent span = sm_module_span(retired);
    for (sm_relay *relay = sm_relays; relay < sm_relays + SM_RELAYS; relay++) {
        uint64_t key = atomic_load_explicit(&relay->key, memory_order_relaxed);
        sm_code_address call = sm_call_before((sm_return_address){key % SM_ADDRESS_LIMIT});
        if (call.value - span.start < span.end - span.start && key >> 56 == owner &&
            !sm_registry_range_at(registry, call))
            relay->key = 0;
    }
}

uint8_t sm_take_owner(void)
{
    for (uint64_t left = ~owners_in_use; left;) {
        unsigned owner = sm_pop_bit(&left);
        if (!(atomic_fetch_or(&owners_in_use, SM_BIT(owner)) & SM_BIT(owner)))
            return (uint8_t)owner;
    }
    return SM_NO_OWNER;
}

void sm_release_owner(uint8_t owner)
{
    if (owner != SM_NO_OWNER)
        owners_in_use &= ~SM_BIT(owner);
}

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *context, void *data)
{
    (void)context, (void)data;
    return _URC_END_OF_STACK;
}

/*
 * An unwinder first searches for the frame that catches, and later knows it again by its stack
 * pointer. A clean-up can collect in between, and leave a mark. So a relay must not change how its
 * caller is known, which means that it has the same stack pointer, and is itself taken for that
 * frame. It then throws the exception on, from the call that it stands for.
 */
_Unwind_Reason_Code sm_relay_personality(int version, _Unwind_Action actions, uint64_t class,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *context);
_Unwind_Reason_Code sm_relay_personality(int version, _Unwind_Action actions, uint64_t class,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *context)
{
    (void)version, (void)class;
    if (!(actions & _UA_HANDLER_FRAME))
        return _URC_CONTINUE_UNWIND;
    /* With -static-libgcc another copy of libgcc threw, and ours is not ready until it unwinds. */
    _Unwind_Backtrace(stop_at_once, NULL);
    sm_return_address target = sm_unmarked((sm_return_address){_Unwind_GetIP(context)});
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), (uintptr_t)exception);
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(1), target.value);
    _Unwind_SetIP(context, (uintptr_t)sm_relay_landing_pad);
    return _URC_INSTALL_CONTEXT;
}
