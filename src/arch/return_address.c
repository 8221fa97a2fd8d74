/* Whether and how this CPU lets a saved return address be changed. */
#include "arch/native.h"

#include <stdatomic.h>

/* One thread marks another's stack, so each answers for all. */
static _Atomic bool are_marks_forbidden;

void sm_vet_cpu_for_marks(void)
{
    if (sm_native_signs_with_pc())
        are_marks_forbidden = true;
}

void sm_vet_thread_for_marks(void)
{
    if (!sm_native_allows_marks() && !are_marks_forbidden)
        are_marks_forbidden = true;
}

void sm_forbid_marks(void)
{
    are_marks_forbidden = true;
}

SM_HOT bool sm_can_return_through_marks(void)
{
    return sm_native_allows_marks() && !are_marks_forbidden;
}

/* A blocked thread may be unwinding meanwhile. It finds the old word or the new, and both serve. */
SM_HOT bool sm_replace_return_address(uint64_t *slot, uint64_t address, uint64_t sp,
                                      uint64_t pc_mask)
{
    if (!sm_native_sign_alike(*slot, &address, sp, pc_mask))
        return false;
    __atomic_store_n(slot, address, __ATOMIC_RELEASE);
    return true;
}
