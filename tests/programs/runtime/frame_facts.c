/* Prints what a cursor can tell of each frame, down to main. GC_FLAGS are the index's. */
#include "support/collector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

uint64_t typed(void);
void inspect(void);

static sm_error err;

static void print_root(const sm_cursor *cursor, const sm_location *root)
{
    uint32_t position;
    const uint64_t *object;
    gc_require(sm_cursor_position(cursor, root, &position, &err), &err);
    gc_require(sm_cursor_read(cursor, root, &object, sizeof object, &err), &err);
    printf("root %" PRIu64 " %" PRIu32 " %d %" PRId64 "\n", *object, position, root->reg,
           root->value);
}

static void print_frames(sm_context *context, void *unused)
{
    (void)unused;
    sm_cursor cursor;
    sm_frame frame;
    sm_cursor_init(&cursor, gc_index, context);
    while (gc_require(sm_cursor_next(&cursor, &frame, &err), &err), frame.kind != SM_FRAME_END) {
        sm_frame_function function;
        const char *name = sm_cursor_name(&cursor);
        gc_require(sm_cursor_function(&cursor, &function, &err), &err);
        printf("frame %s %" PRIuPTR " %" PRIuPTR " %s\n", name ? name : "?",
               function.start - function.module_bias, function.end - function.start,
               function.module_name);
        sm_site sites[2];
        size_t count = sm_cursor_sites(&cursor, sites, 2);
        for (size_t i = 0; i < count; i++) {
            const uint64_t *local;
            gc_require(sm_cursor_read(&cursor, sites[i].locations, &local, sizeof local, &err),
                       &err);
            printf("site %" PRIu64 " %" PRIu64 "\n", sites[i].id, *local);
        }
        for (uint32_t i = 0; i < frame.safepoint.base_count; i++)
            print_root(&cursor, &frame.safepoint.bases[i]);
        for (uint32_t i = 0; i < frame.safepoint.derived_count; i++)
            print_root(&cursor, &frame.safepoint.derived[i]);
    }
}

void inspect(void)
{
    sm_park(print_frames, NULL);
    __asm__ volatile(""); /* No tail call. */
}

int main(void)
{
    const char *flags = getenv("GC_FLAGS");
    gc_start((sm_index_options){.flags = flags ? (uint32_t)strtoul(flags, NULL, 0) : 0}, false);
    return typed() != 11;
}
