/* Gives a fuzz target seeded truncations and mutations of each file. Prints its acceptances. */
#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROUNDS 2000
#define LARGEST_FILE (1 << 20)
#define LIBUNWIND_PIPE_ENDS 2

int main(int argc, char **argv)
{
    static char original[LARGEST_FILE];
    unsigned seed = 1;
    int before = dup(STDOUT_FILENO);
    for (int i = 1; i < argc; i++) {
        FILE *in = fopen(argv[i], "rb");
        size_t whole = in ? fread(original, 1, sizeof original, in) : 0;
        if (!in || fclose(in) != 0 || !whole)
            return EXIT_FAILURE;
        for (int round = 0; round < ROUNDS; round++) {
            size_t size = round % 4 ? whole : 1 + (size_t)rand_r(&seed) % whole;
            char *copy = memcpy(malloc(size), original, size);
            for (int change = 0; change < round % 8; change++)
                copy[(size_t)rand_r(&seed) % (change % 2 && size > 512 ? 512 : size)] =
                    (char)(change % 3 ? rand_r(&seed) : -1);
            LLVMFuzzerTestOneInput((const uint8_t *)copy, size);
            free(copy);
        }
    }
    int leaked = dup(STDOUT_FILENO) - before - 1 - LIBUNWIND_PIPE_ENDS;
    if (leaked > 0) {
        fprintf(stderr, "%d file descriptors have leaked\n", leaked);
        return EXIT_FAILURE;
    }
    printf("%zu %d\n", fuzz_inputs_accepted, (argc - 1) * ROUNDS);
    return EXIT_SUCCESS;
}
