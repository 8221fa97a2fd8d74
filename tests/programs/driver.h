#ifndef TESTS_DRIVER_H
#define TESTS_DRIVER_H

#include <stdint.h>

/*
 * Runs a mutator with the collector off, under stress with each kernel, in verify mode, and with
 * generations. It prints a line for each: mode, result, collections, roots, narrow roots, stack
 * objects, and roots that marks let it skip.
 * Exits with GC_REFUSED if registration is refused, or if every mode's scan is.
 * GC_FLAGS in the environment adds flags to the index.
 */
void run_in_every_mode(uint64_t (*mutator)(void));

#endif
