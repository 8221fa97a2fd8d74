/* Registers its maps by the pointers that module-level assembly leaves, and opens no file. */
#include "support/collector.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

extern const void *const __start_stackmap_blobs[], *const __stop_stackmap_blobs[];

uint64_t run(void);

/* An argument allows files after all, for a profile. */
int main(int argc, char **argv)
{
    (void)argv;
    if (argc == 1)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    gc_start((sm_index_options){.flags = SM_INDEX_NO_FILES}, true);
    for (const void *const *blob = __start_stackmap_blobs; blob < __stop_stackmap_blobs; blob++) {
        sm_error err;
        gc_require(sm_index_add_blob(gc_index, *blob, NULL, &err), &err);
    }
    printf("%" PRIu64 "\n", run());
    return 0;
}
