/* macOS has one unwinder, a relative of LLVM's libunwind. */
#include "os/unwinders.h"

SM_IMPORTED sm_find_fde_fn _Unwind_Find_FDE;

void sm_unwinders_find_others(sm_unwinders *unwinders)
{
    (void)unwinders;
}

void sm_unwinders_fini(sm_unwinders *unwinders)
{
    (void)unwinders;
}

const void *sm_unwinders_search(const sm_unwinders *unwinders, uint64_t *address)
{
    (void)unwinders;
    void *bases[3];
    const void *fde = _Unwind_Find_FDE(sm_pointer(*address), bases);
    *address = fde ? (uintptr_t)bases[2] : *address;
    return fde;
}

/* Naming C++'s would make every program link its library. So any call with a landing pad may catch.
 */
bool sm_is_usual_personality(uint64_t routine)
{
    (void)routine;
    return false;
}

const char sm_unwinders_call[] = "__register_frame";

const char *sm_unwinders_excuse(const sm_unwinders *unwinders)
{
    (void)unwinders;
    return "it has only compact unwind data, or __register_frame never got its FDE, which on macOS "
           "takes one at a time";
}
