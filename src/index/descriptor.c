#include "index/descriptor.h"

#include "arch/native.h"
#include "marks/relay_pool.h"
#include "os/lock.h"

#define SAME_PLACE(ours, described) \
    (offsetof(sm_range, ours) == offsetof(sm_described_function, described))
_Static_assert(SAME_PLACE(next_in_module, next) && SAME_PLACE(start, start) &&
                   SAME_PLACE(end, end) && SAME_PLACE(unwind_handle, fde),
               "debuggers read a range as a described function");

static volatile sm_descriptor descriptor
    __attribute__((used, section(SM_DATA_SECTION(SM_DESCRIPTOR_SECTION)))) = {
        .magic = SM_DESCRIPTOR_MAGIC, .version = SM_DESCRIPTOR_VERSION};
SM_STATIC_LOCK(descriptor_lock, NULL)

static uint64_t *next_of(sm_back_link *item)
{
    return (uint64_t *)(item + 1);
}

static sm_back_link *link_of(uint64_t described)
{
    return (sm_back_link *)sm_pointer(described) - 1;
}

void sm_link_described(volatile uint64_t *first, sm_back_link *item)
{
    uint64_t *next = next_of(item);
    *next = *first;
    item->pointer = first;
    if (*next)
        link_of(*next)->pointer = next;
    __atomic_store_n(first, (uintptr_t)next, __ATOMIC_RELEASE);
}

void sm_unlink_described(sm_back_link *item)
{
    uint64_t next = *next_of(item);
    *item->pointer = next;
    if (next)
        link_of(next)->pointer = item->pointer;
}

void sm_describe_index(const uint64_t stack_ends[2], const sm_index_options *options)
{
    SM_HOLD(&descriptor_lock);
    descriptor.stack_ends[0] = stack_ends[0];
    descriptor.stack_ends[1] = stack_ends[1];
    descriptor.relay_code = (uintptr_t)sm_relay_code;
    descriptor.relay_size = SM_RELAY_SIZE;
    descriptor.relay_targets = (uintptr_t)sm_relays;
    descriptor.relay_count = SM_RELAYS;
    descriptor.reenter_return = (uintptr_t)sm_reenter_return;
    descriptor.link_at = SM_NATIVE_LINK_AT;
    if (options->flags & SM_INDEX_TRUST_STACK_SIZES)
        descriptor.flags |= SM_DESCRIPTOR_TRUSTS_STACK_SIZES;
}

void sm_describe_module(sm_added_module *added)
{
    const sm_function_names *names = added->module.names;
    added->described = (sm_described_module){
        .name = (uintptr_t)added->module.name,
        .packed_map = (uintptr_t)added->packed_map.data,
        .packed_size = added->packed_map.size,
        .first_function = (uintptr_t)added->module.ranges,
        .names = names ? (uintptr_t)names->items : 0,
        .name_count = names ? names->count : 0,
        .globals = (uintptr_t)added->module.globals,
        .global_count = added->module.global_count,
    };
    SM_HOLD(&descriptor_lock);
    sm_link_described(&descriptor.first_module, &added->link);
}

void sm_describe_world(sm_back_link *link)
{
    SM_HOLD(&descriptor_lock);
    sm_link_described(&descriptor.first_world, link);
}

void sm_withdraw(sm_back_link *link)
{
    SM_HOLD(&descriptor_lock);
    sm_unlink_described(link);
}
