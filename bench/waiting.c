/* Builds a deep stack and waits on top of it, until its input ends, for roots.py to list it. */
#include "frames.h"
#include "timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/prctl.h>

#define DEPTH 100000

static found_roots scan_and_wait(const stack_set *stack, void *index)
{
    found_roots roots = walk_sm_scan(stack, index);
    printf("%d %" PRIu64 "\n", DEPTH, roots.count);
    fflush(stdout);
    getchar();
    return roots;
}

static void run(char **arguments)
{
    function_list functions = load_code(arguments[0]).functions;
    sm_index *index = synced_index((sm_index_options){0});
    measure(
        &(measurement){.functions = functions, .depth = DEPTH, .by = {"", scan_and_wait, index}});
    sm_index_destroy(index);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: waiting LIBRARY");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    on_large_stack(run, argv + 1);
    return 0;
}
