/* Step 5: threads, with polls. */
#include "threads.h"

static void collect(void)
{
    copying job = {.from = heap, .to = new_space(1 << 18)};
    check(sm_world_scan(world, the_index, visit, &job, &err));
    check(sm_scan_globals(the_index, visit, &job, &err));
    heap = finish(&job, job.to.start);
}

static long work(void)
{
    return churn();
}

int main(void)
{
    open_world();
    cell SM_GC *kept = cons(42, NULL);
    long total = 0;
    sm_world_block(world, run_threads, &total); /* The other threads move `kept` meanwhile. */
    printf("%ld %ld\n", total, sum(kept));
}
