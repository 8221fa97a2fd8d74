#include "runtime.h"

#include <stdio.h>

/* A run of frames that stand at one call is printed once. */
static void print_managed_frames(sm_context *context, void *unused)
{
    (void)unused;
    sm_cursor cursor;
    sm_cursor_init(&cursor, rt_index, context);
    sm_frame frame;
    sm_error err;
    for (uintptr_t last = 0;; last = frame.return_address) {
        rt_require(sm_cursor_skim(&cursor, &frame, &err), &err);
        if (frame.kind == SM_FRAME_END)
            return;
        if (frame.kind != SM_FRAME_MANAGED || frame.return_address == last)
            continue;
        sm_frame_function function;
        rt_require(sm_cursor_function(&cursor, &function, &err), &err);
        const char *name = sm_cursor_name(&cursor);
        printf("  in %s%s\n", name ? name : "?", function.module ? " (JIT)" : "");
    }
}

void rt_print_backtrace(void)
{
    puts("The first exception was thrown");
    sm_park(print_managed_frames, NULL);
}
