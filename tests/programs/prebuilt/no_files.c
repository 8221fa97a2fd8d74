/* no_files PATH: removes its own file, and runs with no right to open another. */
#include "support/collector.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

uint64_t run(void);

int main(int argc, char **argv)
{
    if (argc != 2 || unlink(argv[1]) != 0 || setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) != 0)
        return 1;
    gc_start((sm_index_options){.flags = SM_INDEX_NO_FILES}, true);
    printf("%" PRIu64 "\n", run());
    return 0;
}
