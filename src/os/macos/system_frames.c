/*
 * The frames of macOS that unwind data does not describe truly, as dyld's and libpthread's
 * published source has them. Where the system differs, nothing is found, and a scan refuses the
 * frame.
 */
#include "arch/native.h"
#include "os/macos/image.h"

SM_IMPORTED void thread_start(void);
SM_IMPORTED void start_wqthread(void);

static bool holds(const sm_loaded_object *object, uint64_t address)
{
    return address >= object->code_start && address < object->code_end;
}

/* The kernel starts a thread at a few instructions that push zeroes, and make one call. */
static void find_thread_start(sm_loaded_object *object, uint64_t start)
{
    const uint64_t longest = 32;
    for (uint64_t at = start;
         holds(object, start) && at < sm_min(start + longest, object->code_end); at++) {
        sm_named_call call = SM_NATIVE_ARCH->read_call(sm_pointer(at), object->code_end - at, at);
        if (call.size && !call.is_through_slot && holds(object, call.target))
            return sm_add_first_frames(&object->first_frames, (sm_span){at + call.size, 1});
    }
}

/*
 * Handlers are called by _sigtramp, whose unwind data may be a plain function's, and would lead
 * past the interrupted one. On arm64 it is not exported, so its whole library is refused.
 */
static sm_status refuse_signal(const sm_unwind_entry *entry, const sm_registers *regs,
                               sm_exit *exit, sm_error *err)
{
    (void)entry, (void)regs, (void)exit;
    return SM_FAIL(err, SM_ERR_INTERRUPTED, 0,
                   "on macOS no scan can pass a signal's frame, or pthread_once; set a flag in the "
                   "handler, and collect at the next poll");
}

void sm_find_system_frames(sm_loaded_object *object)
{
    const struct mach_header_64 *header = sm_pointer(object->image->base);
    /* dyld's `start` calls main() and the constructors. */
    object->first_frames.return_to_zero = header->filetype == MH_DYLINKER;
    find_thread_start(object, (uintptr_t)thread_start);
    find_thread_start(object, (uintptr_t)start_wqthread);
    if (strstr(object->name, "/libsystem_platform."))
        object->first_frames.leave = refuse_signal;
}
