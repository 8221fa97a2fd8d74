/*
 * The process's relays (arch/relays.h). Each stands for one return address, for any number of
 * stacks. It also says which index left the mark, its *owner*, and the mark's *age*: how many
 * marking scans have visited the frames beyond it.
 */
#ifndef SM_INDEX_RELAY_POOL_H
#define SM_INDEX_RELAY_POOL_H

#include "arch/native.h"
#include "registry/registry.h"

#define SM_OLDEST_AGE 255
#define SM_NO_OWNER 0

typedef struct sm_relay {
    _Alignas(SM_RELAY_STATE_SIZE) _Atomic uint64_t target;
    _Atomic uint64_t key; /* The owner, the age and the target, from the top; 0 if it is free. */
} sm_relay;

extern sm_relay sm_relays[SM_RELAYS] SM_HIDDEN;

SM_INLINE bool sm_is_mark(sm_return_address address)
{
    return address.value - (uintptr_t)sm_relay_code < (uint64_t)SM_RELAYS * SM_RELAY_SIZE;
}

SM_INLINE sm_relay *sm_relay_of(sm_return_address mark)
{
    return &sm_relays[(mark.value - (uintptr_t)sm_relay_code) / SM_RELAY_SIZE];
}

/* The address that a mark stands for, or any other as it is. */
SM_INLINE sm_return_address sm_unmarked(sm_return_address address)
{
    return sm_is_mark(address) ? (sm_return_address){sm_relay_of(address)->target} : address;
}

SM_INLINE uint8_t sm_relay_owner(const sm_relay *relay)
{
    return (uint8_t)(relay->key >> 56);
}

SM_INLINE uint8_t sm_relay_age(const sm_relay *relay)
{
    return (uint8_t)(relay->key >> 48);
}

/* The mark for a safepoint's return address, or 0 if no relay is free. It takes no lock. */
uint64_t sm_mark_for(sm_return_address target, uint8_t owner, uint8_t age);
void sm_prefetch_relay(sm_return_address target, uint8_t owner, uint8_t age);

/* Frees the owner's relays to a module that was just retired. Needs the registry's lock. */
void sm_free_relays(sm_registry *registry, const sm_module *retired, uint8_t owner);

/* A number that no live index has; or SM_NO_OWNER, if 63 do. */
uint8_t sm_take_owner(void);
void sm_release_owner(uint8_t owner);

#endif
