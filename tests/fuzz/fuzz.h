#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Those that got past the first checks, for a test to see that its mutations reach further. */
extern size_t fuzz_inputs_accepted;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
