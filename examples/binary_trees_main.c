/* Runs binary_trees.ll with a collection at every allocation, and shows one of them. */
#include "semispace.h"

#include <inttypes.h>
#include <stdio.h>

#define HEIGHT 11
#define SHOWN_COLLECTION 2111

uint64_t binary_trees(uint64_t tallest);

static uintptr_t show_root(const sm_cursor *cursor, const sm_frame *frame, const char *role,
                           const sm_location *location)
{
    void *slot;
    sm_error err;
    if (sm_cursor_address(cursor, location, &slot, &err) != SM_OK)
        gc_die(err.message);
    printf("      %-7s at sp%+-4td holds %p", role, (ptrdiff_t)((uintptr_t)slot - frame->sp),
           *(void **)slot);
    return *(uintptr_t *)slot;
}

static void show_roots(const sm_cursor *cursor, const sm_frame *frame)
{
    const sm_safepoint *safepoint = &frame->safepoint;
    for (uint32_t i = 0; i < safepoint->base_count; i++) {
        uintptr_t base = show_root(cursor, frame, "base", &safepoint->bases[i]);
        putchar('\n');
        for (uint32_t d = 0; d < safepoint->derived_count; d++) {
            if (safepoint->base_of_derived[d] == i)
                printf(" = base%+td\n",
                       (ptrdiff_t)(show_root(cursor, frame, "derived", &safepoint->derived[d]) -
                                   base));
        }
    }
}

/* A collector needs none of this: sm_scan() does it all. The cursor is for looking. */
static void show_frames(sm_context *context, void *index)
{
    sm_cursor cursor;
    sm_cursor_init(&cursor, index, context);
    for (int number = 0;; number++) {
        sm_frame frame;
        sm_error err;
        if (sm_cursor_next(&cursor, &frame, &err) != SM_OK)
            gc_die(err.message);
        if (frame.kind == SM_FRAME_END)
            return;
        const char *name = sm_cursor_name(&cursor);
        printf("  #%-2d %s frame of %3" PRIuPTR " bytes in %s\n", number,
               frame.kind == SM_FRAME_MANAGED ? "managed" : "foreign", frame.cfa - frame.sp,
               name ? name : "a function without a symbol");
        show_roots(&cursor, &frame);
    }
}

static void show_one_collection(sm_index *index)
{
    static int collections;
    if (++collections != SHOWN_COLLECTION)
        return;
    printf("The stack at collection %d, youngest frame first:\n", collections);
    sm_park(show_frames, index);
    putchar('\n');
}

static uint64_t tree_sum(uint64_t height)
{
    return (UINT64_C(2) << height) - height - 2;
}

int main(void)
{
    gc_start((gc_config){
        .space_bytes = 1 << 18, .stress = true, .before_collection = show_one_collection});
    uint64_t checksum = binary_trees(HEIGHT);
    gc_totals totals = gc_stop();

    uint64_t expected = tree_sum(HEIGHT);
    for (uint64_t height = 1; height <= HEIGHT; height++)
        expected += tree_sum(height);
    printf("allocations   %" PRIu64 "\n", totals.allocations);
    printf("collections   %" PRIu64 " (each moves every object, and locks the old space)\n",
           totals.collections);
    printf("stack roots   %" PRIu64 "\n", totals.roots);
    printf("bytes copied  %" PRIu64 "\n", totals.bytes_copied);
    printf("checksum      %" PRIu64 " (%s)\n", checksum, checksum == expected ? "right" : "WRONG");
    return checksum != expected;
}
