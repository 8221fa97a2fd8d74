/*
 * The process's relays (arch/relays.h). Each stands for one return address, for any number of
 * stacks. It also says which index left the mark, its *owner*.
 */
#ifndef SM_MARKS_RELAY_POOL_H
#define SM_MARKS_RELAY_POOL_H

#include "arch/native.h"
#include "registry/registry.h"

#define SM_NO_OWNER 0

typedef struct sm_relay {
    _Alignas(SM_RELAY_STATE_SIZE) _Atomic uint64_t target;
    _Atomic uint64_t key; /* The owner above the target; 0 if it is free. */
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

SM_INLINE uint16_t sm_relay_owner(const sm_relay *relay)
{
    return (uint16_t)(relay->key / SM_ADDRESS_LIMIT);
}

/* These take no lock. The first gives the mark for a return address, if it has one, or else 0. */
uint64_t sm_find_mark(sm_return_address target, uint16_t owner);
uint64_t sm_make_mark(sm_return_address target, uint16_t owner); /* 0 if no relay is free. */
void sm_prefetch_relay(sm_return_address target, uint16_t owner);

/* Frees the owner's relays to a module that was just retired. Needs the registry's lock. */
void sm_free_relays(sm_registry *registry, const sm_module *retired, uint16_t owner);

/* Marks can outlive their index, so no number is given twice. SM_NO_OWNER once none is left. */
uint16_t sm_new_owner(void);

#endif
