#include "driver.h"

#include "support/collector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void run_in_mode(uint64_t (*mutator)(void), const char *mode, sm_index_options options,
                        bool moving)
{
    sm_index *probe;
    options.size = sizeof options;
    if (sm_index_create(&options, &probe, NULL) != SM_OK)
        return;
    sm_index_destroy(probe);

    const char *flags = getenv("GC_FLAGS");
    options.flags |= flags ? (uint32_t)strtoul(flags, NULL, 0) : 0;
    gc_start(options, moving);
    uint64_t result = mutator();
    gc_counts counts = gc_stop();
    printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", mode, result,
           counts.collections, counts.roots, counts.narrow_roots, counts.objects);
    fflush(stdout);
}

void run_in_every_mode(uint64_t (*mutator)(void))
{
    run_in_mode(mutator, "off", (sm_index_options){0}, false);
    run_in_mode(mutator, "stepper", (sm_index_options){.kernel = SM_KERNEL_STEPPER}, true);
    run_in_mode(mutator, "portable", (sm_index_options){.kernel = SM_KERNEL_PORTABLE}, true);
    run_in_mode(mutator, "avx2", (sm_index_options){.kernel = SM_KERNEL_AVX2}, true);
    run_in_mode(mutator, "avx512", (sm_index_options){.kernel = SM_KERNEL_AVX512}, true);
    run_in_mode(mutator, "verify", (sm_index_options){.flags = SM_INDEX_VERIFY}, true);
}
