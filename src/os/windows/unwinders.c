/* Windows has one unwinder, which knows every image and function table. */
#include "os/unwinders.h"

#include <windows.h>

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
    DWORD64 base;
    const RUNTIME_FUNCTION *row = RtlLookupFunctionEntry(*address, &base, NULL);
    if (row)
        *address = base + row->BeginAddress;
    return row;
}

/* Only .eh_frame names a personality routine, and no unwinder here reads that. */
bool sm_is_usual_personality(uint64_t routine)
{
    (void)routine;
    return false;
}

const char sm_unwinders_call[] = "RtlAddFunctionTable";

const char *sm_unwinders_excuse(const sm_unwinders *unwinders)
{
    (void)unwinders;
    return "RtlAddFunctionTable never got its entry";
}
