/* Prints a program's result. With any argument, nothing moves. */
#define GC
#include "idioms/heap.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    (void)argv;
    printf("%llu\n", (unsigned long long)run_and_collect(run, argc == 1 ? make_index() : NULL));
    return 0;
}
