/* Those calls of libSystem that differ from glibc's, with Apple's own types and constants. */
#include "host.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach/mach_init.h>
#include <mach/vm_map.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

FILE *__stdoutp, *__stderrp;
long __stack_chk_guard = 0x5eed;
vm_size_t vm_page_size = 4096;
mach_port_t mach_task_self_;

static __attribute__((constructor)) void open_streams(void)
{
    extern FILE *host_stdout, *host_stderr;
    stdout = host_stdout;
    stderr = host_stderr;
}

int *__error(void)
{
    return HOST(int *, __errno_location)();
}

int issetugid(void)
{
    return 0;
}

/* No test needs a destructor. */
int __cxa_atexit(void (*run)(void *), void *data, void *image)
{
    return 0;
}

void memset_pattern16(void *to, const void *pattern, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)pattern)[i % 16];
}

/* Apple's arm64 has every variadic argument on the stack. To Linux, its registers are used up. */
#ifdef __aarch64__
#define LIST(list) ((void *[4]){list})
#else
#define LIST(list) list
#endif

#define FORMAT_BY(name, ...) \
    va_list list;            \
    va_start(list, format);  \
    return HOST(int, name)(__VA_ARGS__, format, LIST(list))

int vsnprintf(char *to, size_t size, const char *format, va_list list)
{
    return HOST(int, vsnprintf)(to, size, format, LIST(list));
}

int snprintf(char *to, size_t size, const char *format, ...)
{
    FORMAT_BY(vsnprintf, to, size);
}

int fprintf(FILE *to, const char *format, ...)
{
    FORMAT_BY(vfprintf, to);
}

int printf(const char *format, ...)
{
    FORMAT_BY(vfprintf, stdout);
}

void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
    const int anonymous_and_unreserved = 0x4020;
    return HOST(void *, mmap)(at, size, access,
                              (flags & (MAP_SHARED | MAP_PRIVATE | MAP_FIXED)) |
                                  (flags & MAP_ANON ? anonymous_and_unreserved : 0),
                              fd, offset);
}

kern_return_t vm_msync(vm_map_t task, vm_address_t start, vm_size_t size, vm_sync_t flags)
{
    return HOST(int, msync)(start, size, MS_ASYNC) ? KERN_INVALID_ADDRESS : KERN_SUCCESS;
}

/* The kernel reads what is written to a pipe. */
kern_return_t vm_read_overwrite(vm_map_read_t task, vm_address_t from, vm_size_t size,
                                vm_address_t to, vm_size_t *done)
{
    int ends[2];
    HOST(int, pipe)(ends);
    bool is_read = HOST(long, write)(ends[1], from, size) == (long)size;
    *done = is_read ? HOST(size_t, read)(ends[0], to, size) : 0;
    HOST(int, close)(ends[0]);
    HOST(int, close)(ends[1]);
    return is_read ? KERN_SUCCESS : KERN_INVALID_ADDRESS;
}

/* On arm64 the system signs return addresses, and its compact unwind data does not say so. */
int call_as_system(const void *a, const void *b, int (*fn)(const void *, const void *));
#ifdef __aarch64__
__asm__(".p2align 2\n_call_as_system: .cfi_startproc\nhint #27 /* pacibsp */\n"
        "stp x29, x30, [sp, #-16]!\nmov x29, sp\n"
        ".cfi_def_cfa w29, 16\n.cfi_offset w30, -8\n.cfi_offset w29, -16\n"
        "blr x2\nldp x29, x30, [sp], #16\nhint #31 /* autibsp */\nret\n.cfi_endproc");
#else
#define call_as_system(a, b, fn) fn(a, b)
#endif

/* A scan from a comparison must meet only Mach-O's frames. */
void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    char held[size], *all = items;
    for (size_t gap = count; (gap = gap == 2 ? 1 : gap * 5 / 11);) {
        for (size_t i = gap; i < count; i++) {
            for (char *at = all + i * size, *before;
                 at >= all + gap * size &&
                 call_as_system(before = at - gap * size, at, compare) > 0;
                 at = before) {
                memcpy(held, at, size);
                memcpy(at, before, size);
                memcpy(before, held, size);
            }
        }
    }
}

extern void (*handlers[NSIG])(int);
void _sigtramp(int number);

int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    handlers[number] = action->sa_handler;
    return HOST(long, sysv_signal)(number, _sigtramp) == -1;
}

int raise(int number)
{
    return HOST(int, raise)(number);
}

void run_constructors(void);

void *dlopen(const char *path, int mode)
{
    void *image = HOST(void *, guest_open)(path);
    run_constructors();
    return image;
}

int dlclose(void *image)
{
    HOST(void, guest_close)(image);
    return 0;
}

void *dlsym(void *image, const char *name)
{
    char spelled[256];
    snprintf(spelled, sizeof spelled, "_%s", name);
    return HOST(void *, guest_symbol)(image, spelled);
}

int dladdr(const void *address, Dl_info *info)
{
    *info = (Dl_info){0};
    info->dli_fbase = HOST(void *, guest_image_at)(address, &info->dli_fname);
    return info->dli_fbase != NULL;
}

void _dyld_register_func_for_add_image(void (*tell)(const struct mach_header *, intptr_t))
{
    HOST(void, guest_watch)(false, tell);
}

void _dyld_register_func_for_remove_image(void (*tell)(const struct mach_header *, intptr_t))
{
    HOST(void, guest_watch)(true, tell);
}

/* For libunwind: the header, and then the place and size of __eh_frame and of __unwind_info. */
bool _dyld_find_unwind_sections(void *address, uintptr_t found[5])
{
    Dl_info info;
    if (!dladdr(address, &info))
        return false;
    memset(found, 0, 5 * sizeof *found);
    found[0] = (uintptr_t)info.dli_fbase;
    const struct segment_command_64 *text = (void *)((struct mach_header_64 *)info.dli_fbase + 1);
    text += !text->maxprot; /* __PAGEZERO */
    const struct section_64 *all = (const void *)(text + 1);
    for (size_t i = 0; i < text->nsects; i++) {
        int at =
            !strcmp(all[i].sectname, "__eh_frame") + 3 * !strcmp(all[i].sectname, "__unwind_info");
        if (at) {
            found[at] = found[0] + all[i].addr - text->vmaddr;
            found[at + 1] = all[i].size;
        }
    }
    return true;
}
