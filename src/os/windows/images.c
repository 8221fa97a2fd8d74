#include "os/windows/images.h"

#include <windows.h>
#include <winternl.h>

#define WAS_LOADED 1

/* ntdll exports these, and no header declares them. */
typedef struct notice {
    ULONG flags;
    const UNICODE_STRING *path, *name;
    void *base;
    ULONG size;
} notice;

typedef NTSTATUS watch_fn(ULONG flags, void (*tell)(ULONG reason, const notice *what, void *data),
                          void *data, void **watcher);
typedef NTSTATUS unwatch_fn(void *watcher);
typedef NTSTATUS list_fn(void *unused,
                         void (*each)(LDR_DATA_TABLE_ENTRY *image, void *data, BOOLEAN *stop),
                         void *data);
typedef BOOLEAN is_ending_fn(void);

#define FROM_NTDLL(type, name) \
    ((type *)(void (*)(void))GetProcAddress(GetModuleHandleW(L"ntdll"), name))

static SRWLOCK list_lock = SRWLOCK_INIT;
static sm_loader_counts image_counts;
static void *watcher;
static is_ending_fn *is_process_ending;

/* A notice comes under the loader's lock, for which a program's own malloc may be waiting. */
static void *allocate(size_t size)
{
    return HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, size);
}

static char *to_utf8(const UNICODE_STRING *text)
{
    int length = text->Length / (int)sizeof(WCHAR), size = 3 * length;
    char *copy = allocate((size_t)size + 1);
    if (copy)
        WideCharToMultiByte(CP_UTF8, 0, text->Buffer, length, copy, size, NULL, NULL);
    return copy;
}

/* Without memory the image stays unknown, and a scan refuses its frames. `path` is NULL as it goes.
 */
static void note_image(void *base, const UNICODE_STRING *path)
{
    const IMAGE_DOS_HEADER *start = base;
    AcquireSRWLockExclusive(&list_lock);
    sm_image *image = sm_image_at((uintptr_t)base, allocate);
    if (image && !path) {
        image->serial = 0;
        image_counts.unloads++;
    } else if (image && !image->serial) {
        HeapFree(GetProcessHeap(), 0, image->name);
        image->name = to_utf8(path);
        image->size = ((const IMAGE_NT_HEADERS64 *)((const char *)base + start->e_lfanew))
                          ->OptionalHeader.SizeOfImage;
        image->serial = ++image_counts.loads;
    }
    ReleaseSRWLockExclusive(&list_lock);
}

/* As a process ends, the thread that holds the lock may have been killed. */
static void take_notice(ULONG reason, const notice *what, void *unused)
{
    (void)unused;
    if (!is_process_ending())
        note_image(what->base, reason == WAS_LOADED ? what->path : NULL);
}

static void take_listed(LDR_DATA_TABLE_ENTRY *image, void *unused, BOOLEAN *stop)
{
    (void)unused;
    *stop = FALSE;
    note_image(image->DllBase, &image->FullDllName);
}

SM_AT_START(watch_images)
{
    is_process_ending = FROM_NTDLL(is_ending_fn, "RtlDllShutdownInProgress");
    if (FROM_NTDLL(watch_fn, "LdrRegisterDllNotification")(0, take_notice, NULL, &watcher) == 0)
        FROM_NTDLL(list_fn, "LdrEnumerateLoadedModules")(NULL, take_listed, NULL);
}

/* The library's own code may be about to go. */
static __attribute__((destructor(101))) void stop_watching(void)
{
    if (watcher)
        FROM_NTDLL(unwatch_fn, "LdrUnregisterDllNotification")(watcher);
}

sm_loader_counts sm_images_hold(void)
{
    AcquireSRWLockShared(&list_lock);
    return image_counts;
}

void sm_images_release(void)
{
    ReleaseSRWLockShared(&list_lock);
}
