#include "driver.h"

#include "generations.h"
#include "support/collector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef _WIN32
#include <sys/auxv.h>
#include <sys/wait.h>
#endif

typedef struct mode {
    const char *name;
    sm_index_options options;
    unsigned promotion_age, copy_period;
} mode;

static const mode modes[] = {
    {"off", {0}},
    {"stepper", {.kernel = SM_KERNEL_STEPPER}},
    {"portable", {.kernel = SM_KERNEL_PORTABLE}},
    {"avx2", {.kernel = SM_KERNEL_AVX2}},
    {"avx512", {.kernel = SM_KERNEL_AVX512}},
    {"verify", {.flags = SM_INDEX_VERIFY}},
    {"marks", {0}, 1, 0},
    {"ageing-copies", {0}, 3, 1},
    {"verified-marks", {.flags = SM_INDEX_VERIFY}, 2, 2},
};

/* Verify mode loads libunwind. */
static bool can_load_libraries(void)
{
#ifdef _WIN32
    return true;
#else
    return getauxval(AT_BASE) != 0;
#endif
}

/* Any other mode that does not start is a failure. */
static bool can_run_here(const mode *wanted)
{
    sm_kernel kernel = wanted->options.kernel;
    if (wanted->options.flags & SM_INDEX_VERIFY)
        return can_load_libraries() && !getenv("GC_NO_VERIFY");
#if defined(__x86_64__)
    if (kernel == SM_KERNEL_AVX2)
        return __builtin_cpu_supports("avx2");
    if (kernel == SM_KERNEL_AVX512)
        return __builtin_cpu_supports("avx512f");
#endif
    return kernel < SM_KERNEL_AVX2;
}

static void run_in_mode(uint64_t (*mutator)(void), const mode *chosen)
{
    sm_index_options options = chosen->options;
    const char *flags = getenv("GC_FLAGS");
    options.flags |= flags ? (uint32_t)strtoul(flags, NULL, 0) : 0;
    gc_start(options, chosen != modes);
    uint64_t result = chosen->promotion_age ? run_with_generations(mutator, chosen->promotion_age,
                                                                   chosen->copy_period)
                                            : mutator();
    gc_counts counts = gc_stop();
    printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
           chosen->name, result, counts.collections, counts.roots, counts.narrow_roots,
           counts.objects, counts.skipped);
    fflush(stdout);
}

/* Returns the exit status. A refusal ends a process, and every mode must get its turn to refuse. */
static int run_in_child(uint64_t (*mutator)(void), const mode *chosen)
{
#ifdef _WIN32
    /* Windows cannot fork, so there the first refusal ends the run. */
    run_in_mode(mutator, chosen);
    return EXIT_SUCCESS;
#else
    int status;
    if (fork() == 0) {
        run_in_mode(mutator, chosen);
        exit(EXIT_SUCCESS);
    }
    if (wait(&status) < 0 || !WIFEXITED(status))
        abort();
    return WEXITSTATUS(status);
#endif
}

void run_in_every_mode(uint64_t (*mutator)(void))
{
    int off = run_in_child(mutator, &modes[0]);
    int stepper = off ? off : run_in_child(mutator, &modes[1]);
    for (const mode *later = modes + 2; !off && later < modes + sizeof modes / sizeof *modes;
         later++) {
        if (can_run_here(later) && run_in_child(mutator, later) != stepper) {
            printf("%s and the stepper end differently\n", later->name);
            exit(EXIT_FAILURE);
        }
    }
    if (stepper)
        exit(stepper);
}
