#include "os/thread.h"

#include <windows.h>

/* mingw's own thread-local variables allocate, and may be gone before a key's destructor runs. */
static DWORD pointer_slot = TLS_OUT_OF_INDEXES, stack_slot = TLS_OUT_OF_INDEXES;

/* TlsGetValue() would clear the error of the runtime's last system call. */
static void *read_slot(DWORD slot)
{
    DWORD error = GetLastError();
    void *value = TlsGetValue(slot);
    SetLastError(error);
    return value;
}

/* These limits are those of the fiber that is running. */
static void note_stack(void)
{
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    TlsSetValue(stack_slot, sm_pointer(low));
}

SM_AT_START(take_slots)
{
    pointer_slot = TlsAlloc();
    stack_slot = TlsAlloc();
    note_stack();
}

static void NTAPI watch_threads(void *image, DWORD reason, void *unused)
{
    (void)image, (void)unused;
    if (reason == DLL_THREAD_ATTACH)
        note_stack();
}

/* The loader calls each function in this section as a thread starts, before it can be a fiber. */
static const PIMAGE_TLS_CALLBACK watcher __attribute__((used, section(".CRT$XLS"))) = watch_threads;

void *sm_thread_pointer(void)
{
    return read_slot(pointer_slot);
}

void sm_set_thread_pointer(void *pointer)
{
    TlsSetValue(pointer_slot, pointer);
}

/* Only while the thread is on it. */
sm_span sm_thread_stack(void)
{
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    return (sm_span){low, high - low};
}

bool sm_is_on_thread_stack(const void *address)
{
    /* The thread is older than the library. */
    if (!read_slot(stack_slot))
        note_stack();
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    return sm_pointer(low) == read_slot(stack_slot) && (uintptr_t)address - low < high - low;
}

uint64_t sm_context_end_address(void)
{
    return 0;
}

/* longjmp unwinds here, so sm_call_then() sees it. Nothing sees ExitThread(). */
void sm_exit_hook_set(sm_exit_hook *hook, void (*run)(void *data), void *data)
{
    (void)hook, (void)run, (void)data;
}

void sm_exit_hook_unset(sm_exit_hook *hook)
{
    (void)hook;
}

const char *sm_read_environment(const char *name)
{
    return getenv(name);
}
