/* scan LIBRARY PATTERN,DEPTH,STATE...: times every walker on the same stacks, in ns a frame. */
#include "frames.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_ROUNDS 400
/* Walkers take turns, so that drift falls on all alike; each turn starts with its own warm-up. */
#define TURNS 10
#define FRAMES_TO_WARM 10000
#define FEWEST_SAMPLES 5
#define PATIENCE_NS 1e9

typedef struct walker {
    contestant is;
    double samples[MOST_ROUNDS];
    size_t sample_count;
    double spent_ns;
} walker;

static walker walkers[MOST_CONTESTANTS];
static bool baseline_can_walk;

static void take_turn(walker *by, measurement m, size_t first, size_t rounds, found_roots *expected)
{
    size_t warm_up = m.cold ? 0 : (rounds + 1) / 2;
    /* A few shallow stacks would leave most of even a small table cold. */
    if (!m.cold && !m.rescan && warm_up * m.depth < FRAMES_TO_WARM)
        warm_up = FRAMES_TO_WARM / m.depth;
    m.by = by->is;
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
        if (memcmp(&m.roots, &expected[round], sizeof m.roots) != 0)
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
    choose_contestants((baseline_can_walk && m.pattern != WITH_C_FRAMES ? BASELINE : 0) |
                       (m.pattern == IN_FIBERS ? FOR_FIBERS : UNWINDERS));
    walker *end = walkers + contestant_count;
    for (walker *by = walkers; by < end; by++)
        *by = (walker){.is = contestants[by - walkers]};
    for (size_t first = 0; first < TURNS * rounds; first += rounds) {
        for (walker *by = walkers; by < end; by++) {
            bool is_slow = by->is.walk == walk_libunwind && by->spent_ns > PATIENCE_NS;
            if (!(is_slow && by->sample_count >= FEWEST_SAMPLES))
                take_turn(by, m, first, rounds, expected);
        }
    }
    for (walker *by = walkers; by < end; by++)
        print_result(text, by->is.name, by->samples, by->sample_count);
}

static void run(char **arguments)
{
    managed_code code = load_code(*arguments++);
    baseline_can_walk = frame_table_init(code.map);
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
