/* Prints the deopt value of the managed frame that calls read_deopt_value(). */
#include "support/collector.h"

#include <inttypes.h>
#include <stdio.h>

uint64_t run(void);
void read_deopt_value(void);

static void read_parked(sm_context *context, void *data)
{
    (void)data;
    sm_cursor cursor;
    sm_frame frame;
    sm_error err;
    uint64_t value;
    sm_cursor_init(&cursor, gc_index, context);
    do
        gc_require(sm_cursor_next(&cursor, &frame, &err), &err);
    while (frame.kind == SM_FRAME_FOREIGN);
    printf("found\n");
    gc_require(sm_cursor_read(&cursor, frame.safepoint.deopt, &value, sizeof value, &err), &err);
    printf("%" PRIu64 "\n", value);
}

void read_deopt_value(void)
{
    sm_park(read_parked, NULL);
}

int main(void)
{
    gc_start((sm_index_options){0}, true);
    return (int)run();
}
