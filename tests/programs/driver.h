#ifndef TESTS_DRIVER_H
#define TESTS_DRIVER_H

#include <stdint.h>

/*
 * Runs a mutator with the collector off, under stress with each kernel, and in verify mode, and
 * prints a line for each: mode, result, collections, roots, narrow roots, stack objects.
 * GC_FLAGS in the environment adds flags to the index.
 */
void run_in_every_mode(uint64_t (*mutator)(void));

#endif
