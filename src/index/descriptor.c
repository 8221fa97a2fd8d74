/* A debugger may stop the process anywhere, so one store links or unlinks a whole module. */
#include "index/descriptor.h"

#include "os/lock.h"

#define SAME_PLACE(ours, described) \
    (offsetof(sm_range, ours) == offsetof(sm_described_function, described))
_Static_assert(SAME_PLACE(next_in_module, next) && SAME_PLACE(start, start) &&
                   SAME_PLACE(end, end) && SAME_PLACE(unwind_handle, fde),
               "debuggers read a range as a described function");

static volatile sm_descriptor descriptor __attribute__((used, section(SM_DESCRIPTOR_SECTION))) = {
    .magic = SM_DESCRIPTOR_MAGIC, .version = SM_DESCRIPTOR_VERSION};
SM_STATIC_LOCK(lock, NULL)

static sm_added_module *module_at(uint64_t described)
{
    return sm_pointer(described - offsetof(sm_added_module, described));
}

void sm_describe_index(const uint64_t stack_ends[2], const sm_index_options *options)
{
    SM_HOLD(&lock);
    descriptor.stack_ends[0] = stack_ends[0];
    descriptor.stack_ends[1] = stack_ends[1];
    if (options->flags & SM_INDEX_TRUST_STACK_SIZES)
        descriptor.flags |= SM_DESCRIPTOR_TRUSTS_STACK_SIZES;
}

void sm_describe_module(sm_added_module *added)
{
    SM_HOLD(&lock);
    added->described = (sm_described_module){
        .next = descriptor.first_module,
        .name = (uintptr_t)added->module.name,
        .packed_map = (uintptr_t)added->packed_map.data,
        .packed_size = added->packed_map.size,
        .first_function = (uintptr_t)added->module.ranges,
    };
    added->described_by = &descriptor.first_module;
    if (added->described.next)
        module_at(added->described.next)->described_by = &added->described.next;
    __atomic_store_n(&descriptor.first_module, (uintptr_t)&added->described, __ATOMIC_RELEASE);
}

void sm_withdraw_module(sm_added_module *added)
{
    SM_HOLD(&lock);
    *added->described_by = added->described.next;
    if (added->described.next)
        module_at(added->described.next)->described_by = added->described_by;
}
