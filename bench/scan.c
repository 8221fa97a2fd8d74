/*
 * scan LIBRARY PATTERN,DEPTH,STATE...: times every walker on the same stacks, in ns a frame.
 * BENCH_WALKERS, if set, lists the only ones to run.
 */
#include "frames.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_WALKERS 10
#define MOST_ROUNDS 400
/* Walkers take turns, so that drift falls on all alike; each turn starts with its own warm-up. */
#define TURNS 10
#define FRAMES_TO_WARM 10000
#define FEWEST_SAMPLES 5
#define PATIENCE_NS 1e9

typedef struct walker {
    const char *name;
    walker_fn *walk;
    void *data;
    double samples[MOST_ROUNDS];
    size_t sample_count;
    double spent_ns;
} walker;

static walker walkers[MOST_WALKERS];
static size_t walker_count;
static bool baseline_can_walk;

static void add_walker(const char *name, walker_fn *walk, const sm_index_options *options)
{
    const char *wanted = getenv("BENCH_WALKERS");
    if (!wanted || strstr(wanted, name))
        walkers[walker_count++] =
            (walker){name, walk, options ? synced_index(*options) : NULL, .sample_count = 0};
}

static void list_walkers(void)
{
    static const char *const kernels[] = {[SM_KERNEL_STEPPER] = "stepper",
                                          [SM_KERNEL_PORTABLE] = "portable",
                                          [SM_KERNEL_AVX2] = "AVX2",
                                          [SM_KERNEL_AVX512] = "AVX-512"};
    for (sm_kernel kernel = SM_KERNEL_AVX512; kernel != SM_KERNEL_AUTO; kernel--) {
        sm_index_options options = {.size = sizeof options, .kernel = kernel};
        sm_index *probe;
        if (sm_index_create(&options, &probe, NULL) == SM_OK)
            add_walker(kernels[kernel], walk_sm_scan, &options);
        sm_index_destroy(probe);
    }
    add_walker("profiling", walk_sm_scan,
               &(sm_index_options){.profile_path = "bench/scan.profile"});
    add_walker("baseline", walk_baseline, NULL);
    add_walker("libgcc", walk_libgcc, NULL);
    add_walker("libunwind", walk_libunwind, NULL);
    add_walker("floor", walk_every_word, NULL);
}

static bool can_walk(const walker *by, call_pattern pattern)
{
    if (by->walk == walk_baseline)
        return baseline_can_walk && pattern != WITH_C_FRAMES;
    return pattern != IN_FIBERS || (by->walk != walk_libgcc && by->walk != walk_libunwind);
}

static void take_turn(walker *by, measurement m, size_t first, size_t rounds, found_roots *expected)
{
    size_t warm_up = m.cold ? 0 : (rounds + 1) / 2;
    /* A few shallow stacks would leave most of even a small table cold. */
    if (!m.cold && !m.rescan && warm_up * m.depth < FRAMES_TO_WARM)
        warm_up = FRAMES_TO_WARM / m.depth;
    m.walk = by->walk;
    m.data = by->data;
    for (size_t i = 0; i < warm_up + rounds; i++) {
        size_t round = first + i - warm_up;
        m.seed = i < warm_up ? MOST_ROUNDS + first + i : round;
        double start = now_ns();
        measure(&m);
        by->spent_ns += now_ns() - start;
        if (i < warm_up)
            continue;
        by->samples[by->sample_count++] = m.ns / (double)m.depth;
        if (by == walkers)
            expected[round] = m.roots;
        if (by->walk != walk_every_word && memcmp(&m.roots, &expected[round], sizeof m.roots) != 0)
            die("the walkers found different roots");
    }
}

static measurement read_case(const char *text, function_list functions)
{
    static const char *const patterns[] = {"random,", "recursion,", "mutual,", "c-frames,",
                                           "fibers,"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strncmp(text, patterns[i], strlen(patterns[i])) == 0)
            return (measurement){functions, strtoul(text + strlen(patterns[i]), NULL, 10),
                                 (call_pattern)i, .cold = strstr(text, "cold"),
                                 .rescan = strstr(text, "rescan")};
    }
    die("unknown pattern");
}

static void run_case(const char *text, function_list functions)
{
    measurement m = read_case(text, functions);
    static found_roots expected[MOST_ROUNDS];
    size_t rounds = m.depth > 10000                    ? 1
                    : m.cold || m.pattern == IN_FIBERS ? 5
                                                       : MOST_ROUNDS / TURNS;
    for (size_t first = 0; first < TURNS * rounds; first += rounds) {
        for (walker *by = walkers; by < walkers + walker_count; by++) {
            bool is_slow = by->walk == walk_libunwind && by->spent_ns > PATIENCE_NS;
            if (can_walk(by, m.pattern) && !(is_slow && by->sample_count >= FEWEST_SAMPLES))
                take_turn(by, m, first, rounds, expected);
        }
    }
    for (walker *by = walkers; by < walkers + walker_count; by++) {
        if (by->sample_count)
            print_result(text, by->name, by->samples, by->sample_count);
        by->sample_count = 0;
        by->spent_ns = 0;
    }
}

static void run(char **arguments)
{
    managed_code code = load_code(*arguments++);
    baseline_can_walk = frame_table_init(code.map);
    list_walkers();
    while (*arguments)
        run_case(*arguments++, code.functions);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        die("usage: scan LIBRARY PATTERN,DEPTH,STATE...");
    on_large_stack(run, argv + 1);
    return 0;
}
