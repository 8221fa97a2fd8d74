/* Prints a program's result. With any argument, nothing moves. */
#define GC
#include "idioms/heap.h"

#include <stackmap.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    (void)argv;
    sm_error err;
    sm_index *index = NULL;
    sm_index_options options = {.size = sizeof options, .flags = SM_INDEX_REQUIRE_MAP};
    if (argc == 1 &&
        (sm_index_create(&options, &index, &err) != SM_OK || sm_index_sync(index, &err) != SM_OK)) {
        printf("refused %d: %s\n", err.status, err.message);
        return 1;
    }
    printf("%lu\n", run_and_collect(run, index));
    return 0;
}
