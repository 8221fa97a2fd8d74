/* Runs program.ll in several tasks, and keeps replacing their plug-in until they are done. */
#include "runtime.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TASKS 12
#define DEPTH 2000
#define ROUNDS 400

sm_index *rt_index;
sm_world *rt_world;
rt_counters rt_count;

/* What this file shares with program.ll. */
uint32_t rt_stop_wanted;
uint64_t task_main(uint64_t depth, uint64_t rounds);
uint64_t wait_for_collections(atomic_ulong *count, uint64_t wanted);
uint64_t rt_weigh_pair(void *list, uint64_t (*weigh)(void *list));

void rt_die(const char *message)
{
    fprintf(stderr, "runtime: %s\n", message);
    exit(EXIT_FAILURE);
}

void rt_require(sm_status status, const sm_error *err)
{
    if (status != SM_OK)
        rt_die(err->message);
}

typedef struct weighing {
    void *list;
    uint64_t (*weigh)(void *list);
    uint64_t total;
} weighing;

static void *weigh_twice(void **roots, void *data)
{
    weighing *job = data;
    roots[0] = job->list;
    job->total = job->weigh(roots[0]);
    job->total += job->weigh(roots[0]);
    return NULL;
}

/* The pass never sees this file, so it keeps a GC pointer across a collection in a scope. */
uint64_t rt_weigh_pair(void *list, uint64_t (*weigh)(void *list))
{
    weighing job = {list, weigh, 0};
    sm_with_roots(1, weigh_twice, &job);
    return job.total;
}

static void run_task(void *checksum)
{
    *(uint64_t *)checksum = task_main(DEPTH, ROUNDS);
}

static void run_busy_task(void *unused)
{
    (void)unused;
    if (wait_for_collections(&rt_count.minor_collections, 20) != 20)
        rt_die("a root was lost at a poll");
}

/* A round's list holds 1 to 40. Its weight counts twice, unless an exception brings the 40. */
static uint64_t expected_checksum(void)
{
    uint64_t throws = ROUNDS / 8, weight = 40 * 41 / 2;
    return DEPTH * (DEPTH + 1) / 2 + (ROUNDS - throws) * 2 * weight + throws * 40;
}

static void report(void)
{
    const rt_counters *count = &rt_count;
    printf("minor collections  %lu, which visited %lu stack roots\n", count->minor_collections,
           count->minor_roots);
    printf("major collections  %lu, which visited %lu stack roots\n", count->major_collections,
           count->major_roots);
    printf("stops at polls     %lu\n", count->polls);
    printf("migrations         %lu\n", count->migrations);
    printf("exceptions         %lu\n", count->exceptions);
    printf("plug-ins           %lu, whose removal was put off %lu times\n", count->plugins,
           count->removals_put_off);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("Usage: runtime plugin.ll\n", stderr);
        return 2;
    }
    sm_error err;
    rt_require(sm_index_create(NULL, &rt_index, &err), &err);
    rt_require(sm_index_sync(rt_index, &err), &err);
    rt_require(sm_world_create(&rt_stop_wanted, &rt_world, &err), &err);

    rt_spawn(run_busy_task, NULL);
    static uint64_t checksums[TASKS];
    for (size_t i = 0; i < TASKS; i++)
        rt_spawn(run_task, &checksums[i]);
    rt_replace_plugin(argv[1]);
    rt_start_threads();
    while (rt_has_tasks())
        rt_replace_plugin(argv[1]);
    rt_join_threads();
    rt_stop_plugins();
    sm_world_destroy(rt_world);
    sm_index_destroy(rt_index);

    size_t right = 0;
    for (size_t i = 0; i < TASKS; i++)
        right += checksums[i] == expected_checksum();
    report();
    printf("right checksums    %zu of %d\n", right, TASKS);
    return right != TASKS;
}
