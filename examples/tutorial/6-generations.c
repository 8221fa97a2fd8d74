/* Step 6: `heap` becomes a nursery, and minor collections skip the frames that have not run. */
#include "threads.h"

enum {
    NURSERY_SIZE = 1 << 18,
    OLD_SIZE = 1 << 20,
    DEPTH = 10000,
};

static space old;
static size_t collections, roots;

/* Every survivor moves to the old space. */
static bool stays_young(const void *object, void *data)
{
    (void)object, (void)data;
    return false;
}

static space evacuate(space from, space to, uint32_t flags)
{
    copying job = {.from = from, .to = to};
    sm_scan_options options = {.size = sizeof options, .flags = flags, .stays_young = stays_young};
    check(sm_world_scan_with(world, the_index, NULL, &options, visit, &job, &err));
    check(sm_scan_globals(the_index, visit, &job, &err));
    collections++;
    roots += job.roots;
    return finish(&job, to.next);
}

static void collect(void)
{
    old = evacuate(heap, old, SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK);
    if (old.end - old.next <= NURSERY_SIZE) /* Old objects move too, so no frame is skipped. */
        old = evacuate(old, new_space(OLD_SIZE), SM_SCAN_LEAVE_MARKS);
    heap = new_space(NURSERY_SIZE);
}

/* Each frame holds a root, while the youngest makes garbage. */
static long descend(long depth)
{
    if (!depth)
        return churn();
    cell SM_GC *mine = cons(depth, NULL);
    long below = descend(depth - 1);
    return below + mine->number;
}

static long work(void)
{
    return descend(DEPTH);
}

int main(void)
{
    open_world();
    old = new_space(OLD_SIZE);
    long total = 0;
    sm_world_block(world, run_threads, &total);
    printf("%ld\n", total);
    fprintf(stderr, "a collection visited %zu roots on average\n", roots / collections);
}
