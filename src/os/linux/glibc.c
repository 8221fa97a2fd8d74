/* What all releases of glibc have in common. */
#include "arch/native.h"
#include "os/linux/libc.h"
#include "os/thread.h"

#include <ucontext.h>

_Static_assert(sizeof(sm_exit_hook) >= sizeof(struct _pthread_cleanup_buffer),
               "a hook is too small");

sm_span sm_libc_whole_stack(sm_span reported)
{
    return reported;
}

void sm_libc_find_first_frames(const sm_image *image, sm_first_frames *found)
{
    uint64_t start = (uintptr_t)pthread_create - SM_THREAD_START_REACH;
    if (start >= image->code_start && sm_image_bytes_at(image, start) >= SM_THREAD_START_REACH)
        sm_find_glibc_thread_start(SM_NATIVE_ARCH, sm_pointer(start), start, found);
}

static void never_called(void)
{
}

/* The C library does not export its trampoline, but it will put the address in a context. */
uint64_t sm_context_end_address(void)
{
    _Alignas(16) char stack[512];
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, never_called, 0);
    return SM_NATIVE_FIRST_RETURN(context.uc_mcontext);
}
