/* Times every walker on the same stacks. The program is linked once for each table size. */
#include "frames.h"
#include "timing.h"

#include <stdio.h>

#define DEPTH 1000
#define MOST_WALKERS 8

typedef struct walker {
    const char *name;
    walker_fn *walk;
    void *data;
} walker;

typedef struct scenario {
    const char *name;
    bool cold, rescan;
    size_t rounds;
} scenario;

static const scenario scenarios[] = {
    {"fresh stack", false, false, 401},
    {"fresh, cold table", true, false, 101},
    {"scanned again", false, true, 101},
};
#define SCENARIOS (sizeof scenarios / sizeof *scenarios)
#define MOST_ROUNDS 401
/* Walkers take turns, so that drift falls on all alike; each turn starts with its own warm-up. */
#define ROUNDS_IN_TURN 20
#define WARM_UP_ROUNDS 10

static size_t list_walkers(walker *walkers)
{
    static const char *const kernels[] = {
        [SM_KERNEL_STEPPER] = "sm_scan, stepper",
        [SM_KERNEL_PORTABLE] = "sm_scan, portable",
        [SM_KERNEL_AVX2] = "sm_scan, AVX2",
        [SM_KERNEL_AVX512] = "sm_scan, AVX-512",
    };
    size_t count = 0;
    walkers[count++] = (walker){"baseline", walk_baseline, NULL};
    for (sm_kernel kernel = SM_KERNEL_AVX512; kernel != SM_KERNEL_AUTO; kernel--) {
        sm_index_options options = {.size = sizeof options, .kernel = kernel};
        sm_index *index;
        sm_error err;
        if (sm_index_create(&options, &index, &err) != SM_OK)
            continue;
        if (sm_index_sync(index, &err) != SM_OK)
            die(err.message);
        walkers[count++] = (walker){kernels[kernel], walk_sm_scan, index};
    }
    walkers[count++] =
        (walker){"sm_scan, profiling", walk_sm_scan,
                 synced_index((sm_index_options){.profile_path = "bench/scan.profile"})};
    walkers[count++] = (walker){"libunwind", walk_libunwind, NULL};
    walkers[count++] = (walker){"floor: every word", walk_every_word, NULL};
    return count;
}

static measurement run_round(const scenario *how, const walker *by, uint64_t seed)
{
    measurement m = {.functions = linked_functions(),
                     .depth = DEPTH,
                     .seed = seed,
                     .cold = how->cold,
                     .rescan = how->rescan,
                     .walk = by->walk,
                     .data = by->data};
    measure(&m);
    return m;
}

static void run_scenario(const scenario *how, const walker *walkers, size_t count, summary *results)
{
    static double samples[MOST_WALKERS][MOST_ROUNDS];
    static found_roots expected[MOST_ROUNDS];
    for (size_t first = 0; first < how->rounds; first += ROUNDS_IN_TURN) {
        for (size_t w = 0; w < count; w++) {
            for (size_t i = 0; i < WARM_UP_ROUNDS && !how->cold; i++)
                run_round(how, &walkers[w], MOST_ROUNDS + first + i);
            for (size_t round = first; round < first + ROUNDS_IN_TURN && round < how->rounds;
                 round++) {
                measurement m = run_round(how, &walkers[w], round);
                samples[w][round] = m.ns / DEPTH;
                if (w == 0)
                    expected[round] = m.roots;
                if (walkers[w].walk != walk_every_word &&
                    (!m.roots.count || m.roots.count != expected[round].count ||
                     m.roots.sum != expected[round].sum))
                    die("the walkers found different roots");
            }
        }
    }
    for (size_t w = 0; w < count; w++)
        results[w] = summarise(samples[w], how->rounds);
}

int main(void)
{
    size_t safepoints = baseline_init();
    walker walkers[MOST_WALKERS];
    size_t count = list_walkers(walkers);
    summary results[SCENARIOS][MOST_WALKERS];
    for (size_t s = 0; s < SCENARIOS; s++)
        run_scenario(&scenarios[s], walkers, count, results[s]);

    printf("\n%zu safepoints, %d frames: median ns a frame, spread, and speed against the "
           "baseline\n%-18s",
           safepoints, DEPTH, "");
    for (size_t s = 0; s < SCENARIOS; s++)
        printf(" %24s", scenarios[s].name);
    for (size_t w = 0; w < count; w++) {
        printf("\n%-18s", walkers[w].name);
        for (size_t s = 0; s < SCENARIOS; s++)
            printf(" %10.1f ±%2.0f%% %7.2fx", results[s][w].median, results[s][w].spread,
                   results[s][0].median / results[s][w].median);
    }

    sm_index_stats stats = {.size = sizeof stats};
    sm_index_get_stats(walkers[1].data, &stats);
    printf("\nindex: %.1f bytes a safepoint, %zu shapes\n",
           (double)stats.bytes / (double)stats.safepoints, stats.shapes);
    return 0;
}
