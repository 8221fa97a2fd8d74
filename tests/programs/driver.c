#include "driver.h"

#include "generations.h"
#include "support/collector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef _WIN32
#include <sys/wait.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

typedef struct mode {
    const char *name;
    sm_index_options options;
    unsigned promotion_age, copy_period;
    void (*collect)(void);
} mode;

static const mode modes[] = {
    {"off", {0}},
    {"stepper", {.kernel = SM_KERNEL_STEPPER}},
    {"portable", {.kernel = SM_KERNEL_PORTABLE}},
    {"avx2", {.kernel = SM_KERNEL_AVX2}},
    {"verify", {.flags = SM_INDEX_VERIFY}},
    {"mark-compact", .collect = gc_mark_and_compact},
    {"marks", {0}, 1, 0},
    {"ageing-copies", {0}, 3, 1},
    {"verified-marks", {.flags = SM_INDEX_VERIFY}, 2, 2},
};

/* Verify mode loads libunwind. */
static bool can_load_libraries(void)
{
#ifdef __linux__
    return getauxval(AT_BASE) != 0;
#else
    return true;
#endif
}

/* Any other mode that does not start is a failure. */
static bool can_run_here(const mode *wanted)
{
    sm_kernel kernel = wanted->options.kernel;
    if (wanted->options.flags & SM_INDEX_VERIFY)
        return can_load_libraries() && !getenv("GC_NO_VERIFY");
#if defined(__x86_64__)
    unsigned unused, features = 0; /* Here no library for macOS has __builtin_cpu_supports(). */
    if (kernel == SM_KERNEL_AVX2)
        return __get_cpuid_count(7, 0, &unused, &features, &unused, &unused) && features & bit_AVX2;
#endif
    return kernel < SM_KERNEL_AVX2;
}

static void run_in_mode(uint64_t (*mutator)(void), const mode *chosen)
{
    sm_index_options options = chosen->options;
    const char *flags = getenv("GC_FLAGS");
    options.flags |= flags ? (uint32_t)strtoul(flags, NULL, 0) : 0;
    gc_start(options, chosen != modes);
    gc_instead = chosen->collect;
    uint64_t result = chosen->promotion_age ? run_with_generations(mutator, chosen->promotion_age,
                                                                   chosen->copy_period)
                                            : mutator();
    gc_counts counts = gc_stop();
    printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
           chosen->name, result, counts.collections, counts.roots, counts.narrow_roots,
           counts.objects, counts.skipped);
    fflush(stdout);
}

static void run_in_modes(uint64_t (*mutator)(void), const mode *first, const mode *end)
{
    for (const mode *chosen = first; chosen < end; chosen++) {
        if (can_run_here(chosen))
            run_in_mode(mutator, chosen);
    }
}

/* Returns the exit status, as a refusal ends a process. */
static int run_in_child(uint64_t (*mutator)(void), const mode *first, const mode *end)
{
#ifdef _WIN32
    /* Windows cannot fork, so there the first refusal ends the run. */
    run_in_modes(mutator, first, end);
    return EXIT_SUCCESS;
#else
    int status;
    if (fork() == 0) {
        run_in_modes(mutator, first, end);
        exit(EXIT_SUCCESS);
    }
    if (wait(&status) < 0 || !WIFEXITED(status))
        abort();
    return WEXITSTATUS(status);
#endif
}

/*
 * qemu translates the code again in each child, so the modes share one if they all succeed. If the
 * stepper refuses, each later mode gets a child of its own, in which it must refuse too.
 */
void run_in_every_mode(uint64_t (*mutator)(void))
{
    const mode *end = modes + sizeof modes / sizeof *modes;
    int off = run_in_child(mutator, modes, modes + 1);
    int stepper = off ? off : run_in_child(mutator, modes + 1, modes + 2);
    for (const mode *first = modes + 2, *next; !off && first < end; first = next) {
        next = stepper ? first + 1 : end;
        if (can_run_here(first) && run_in_child(mutator, first, next) != stepper) {
            printf("the stepper and %s, or a later mode, end differently\n", first->name);
            exit(EXIT_FAILURE);
        }
    }
    if (stepper)
        exit(stepper);
}
