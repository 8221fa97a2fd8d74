#include "contest.h"

#include <stdlib.h>
#include <string.h>

contestant contestants[MOST_CONTESTANTS];
size_t contestant_count;

static void enter(const char *name, walker_fn *walk, void *data)
{
    const char *wanted = getenv("BENCH_WALKERS");
    if (!wanted || strstr(wanted, name))
        contestants[contestant_count++] = (contestant){name, walk, data};
}

/* An index for each kernel that this CPU has. That of SM_KERNEL_AUTO is the one that users get. */
static sm_index *index_for(sm_kernel kernel)
{
    static sm_index *made[SM_KERNEL_AVX2 + 1];
    sm_index_options options = {.size = sizeof options, .kernel = kernel};
    sm_index *probe = NULL;
    if (!made[kernel] && sm_index_create(&options, &probe, NULL) == SM_OK)
        made[kernel] = synced_index(options);
    sm_index_destroy(probe);
    return made[kernel];
}

void choose_contestants(unsigned others)
{
    static const char *const kernels[] = {"default", "stepper", "portable", "AVX2"};
    static sm_index *profiled;
    if (!profiled)
        profiled = synced_index((sm_index_options){.profile_path = "bench/scan.profile"});

    contestant_count = 0;
    for (sm_kernel kernel = SM_KERNEL_AUTO; kernel <= SM_KERNEL_AVX2; kernel++) {
        if (index_for(kernel))
            enter(kernels[kernel], walk_sm_scan, index_for(kernel));
    }
    enter("profiling", walk_sm_scan, profiled);
    if (others & FOR_FIBERS)
        enter("singly", walk_sm_scan_singly, index_for(SM_KERNEL_AUTO));
    if (others & CURSORS) {
        enter("skimming", walk_skimming_cursor, index_for(SM_KERNEL_AUTO));
        enter("describing", walk_describing_cursor, index_for(SM_KERNEL_AUTO));
    }
    if (others & BASELINE)
        enter("baseline", choose_baseline(false), NULL);
    if (others & BASELINE && others & FOR_FIBERS)
        enter("prefetching", choose_baseline(true), NULL);
    if (others & UNWINDERS) {
        enter("libgcc", walk_libgcc, NULL);
        enter("libunwind", walk_libunwind, NULL);
    }
    if (others & LISTED_FLOOR)
        enter("floor", walk_ready_list, NULL);
}

void check_contestants(const stack_set *set)
{
    list_roots(set);
    found_roots expected = walk_ready_list(set, NULL);
    for (const contestant *by = contestants; by < contestants + contestant_count; by++) {
        found_roots found = by->walk(set, by->data);
        if (found.count != expected.count || found.sum != expected.sum)
            die("the walkers found different roots");
    }
}
