/* Prints its managed caller's one deopt value, from a frame that has overwritten the registers. */
#include "support/collector.h"

#include <stdio.h>

uint64_t run(void);
void look(void);

static void print_value(sm_context *context, void *unused)
{
    (void)unused;
    sm_error err;
    sm_cursor cursor;
    sm_frame frame;
    double value[2];
    sm_cursor_init(&cursor, gc_index, context);
    do
        gc_require(sm_cursor_next(&cursor, &frame, &err), &err);
    while (frame.kind != SM_FRAME_MANAGED);
    gc_require(sm_cursor_read(&cursor, frame.safepoint.deopt, value, sizeof value, &err), &err);
    printf("%g\n", value[0]);
}

void look(void)
{
    __asm__ volatile("xorps %%xmm6, %%xmm6" : : : "xmm6");
    sm_park(print_value, NULL);
    __asm__ volatile("");
}

int main(void)
{
    gc_start((sm_index_options){0}, false);
    return (int)run();
}
