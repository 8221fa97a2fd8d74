#ifndef TESTS_KERNELS_H
#define TESTS_KERNELS_H

#include "support/testing.h"

/* Adds the test once for each kernel that can run here, with `_i` naming it. */
void add_for_each_kernel(TCase *tests, const TTest *test);

/* Gives an index the kernel that `_i` names. */
void use_kernel(sm_index *index, int kernel);

#endif
