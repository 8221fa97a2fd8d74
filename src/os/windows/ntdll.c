/*
 * Microsoft's C++ runs destructors and catch blocks on top of the frames that threw. By then the
 * unwinder has read the older frames' registers into a copy that no scan can find.
 */
#include "os/windows/images.h"

#include <windows.h>

static const IMAGE_DOS_HEADER *ntdll;
static uint64_t unwinder;

SM_AT_START(find_ntdll)
{
    HMODULE module = GetModuleHandleW(L"ntdll");
    ntdll = (const void *)module;
    unwinder = (uintptr_t)GetProcAddress(module, "RtlUnwindEx");
}

static bool is_exported(uint64_t function)
{
    const char *base = (const char *)ntdll;
    const IMAGE_NT_HEADERS64 *headers = (const void *)(base + ntdll->e_lfanew);
    const IMAGE_EXPORT_DIRECTORY *exports =
        (const void *)(base + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT]
                                  .VirtualAddress);
    const DWORD *addresses = (const void *)(base + exports->AddressOfFunctions);
    for (size_t i = 0; i < exports->NumberOfFunctions; i++) {
        if ((uintptr_t)base + addresses[i] == function)
            return true;
    }
    return false;
}

/*
 * The kernel interrupts a thread only by way of an export. Any other machine frame is that of a
 * catch block's caller, and leads to the call that threw. It holds the stack pointer 3 words above
 * the return address.
 */
sm_status sm_leave_ntdll(const sm_unwind_entry *entry, const sm_registers *regs, sm_exit *exit,
                         sm_error *err)
{
    sm_status status = sm_unwind_frame(entry, regs, false, exit, err);
    bool calls_catch_block = status == SM_ERR_INTERRUPTED && !is_exported(entry->function);
    if (!calls_catch_block && (status != SM_OK || entry->function != unwinder))
        return status;

    sm_rule rule = exit->rule;
    uint64_t cfa;
    if (!sm_registers_address(regs, rule.cfa_column, &cfa))
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0, "the frame of Windows' unwinder is lost");
    cfa += (uint64_t)rule.cfa_offset;
    sm_registers *caller = &exit->caller;
    *caller = *regs;
    sm_rule_apply(&rule, cfa, caller);
    caller->unwound = sm_arch_preserved(regs->arch);
    caller->pc_at = cfa - SM_WORD;
    const uint64_t *words = sm_pointer(caller->pc_at);
    caller->pc = words[0];
    exit->cfa = caller->sp = calls_catch_block ? words[3] + regs->delta : cfa;
    exit->kind = SM_EXIT_WORKED_OUT;
    return SM_OK;
}
