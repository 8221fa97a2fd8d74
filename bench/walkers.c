/* The library as a contestant. */
#include "walkers.h"

#include "timing.h"

void add_up_roots(void **const *slots, size_t count, void *data)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uintptr_t)*slots[i];
    ((found_roots *)data)->sum += sum;
    ((found_roots *)data)->count += count;
}

found_roots walk_sm_scan(const stack_set *set, void *data)
{
    static sm_error err;
    found_roots roots = {0};
    if ((set->parked
             ? sm_scan_contexts(data, set->parked, set->count, NULL, add_up_roots, &roots, &err)
             : sm_scan(data, add_up_roots, &roots, &err)) != SM_OK)
        die(err.message);
    return roots;
}

found_roots walk_sm_scan_singly(const stack_set *set, void *data)
{
    static sm_error err;
    found_roots roots = {0};
    for (size_t i = 0; i < set->count; i++) {
        if (sm_scan_context(data, set->parked[i], add_up_roots, &roots, &err) != SM_OK)
            die(err.message);
    }
    return roots;
}

typedef struct cursor_walk {
    sm_index *index;
    __typeof__(sm_cursor_next) *step;
    found_roots roots;
} cursor_walk;

static void visit_each_frame(sm_context *context, void *data)
{
    static sm_error err;
    cursor_walk *walk = data;
    sm_cursor cursor;
    sm_frame frame;
    sm_cursor_init(&cursor, walk->index, context);
    do {
        if (walk->step(&cursor, &frame, &err) != SM_OK ||
            (frame.kind == SM_FRAME_MANAGED &&
             sm_cursor_visit(&cursor, add_up_roots, &walk->roots, &err) != SM_OK))
            die(err.message);
    } while (frame.kind != SM_FRAME_END);
}

static found_roots walk_by_cursor(cursor_walk walk)
{
    sm_park(visit_each_frame, &walk);
    return walk.roots;
}

found_roots walk_skimming_cursor(const stack_set *set, void *data)
{
    (void)set;
    return walk_by_cursor((cursor_walk){data, sm_cursor_skim, {0}});
}

found_roots walk_describing_cursor(const stack_set *set, void *data)
{
    (void)set;
    return walk_by_cursor((cursor_walk){data, sm_cursor_next, {0}});
}
