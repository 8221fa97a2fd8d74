#include "support/kernels.h"

#include "index/index.h"

static bool can_run(int kernel)
{
    sm_index_options options = {.size = sizeof options, .kernel = (sm_kernel)kernel};
    sm_index *index;
    if (sm_index_create(&options, &index, NULL) != SM_OK)
        return false;
    sm_index_destroy(index);
    return true;
}

void add_for_each_kernel(TCase *tests, const TTest *test)
{
    for (int kernel = SM_KERNEL_STEPPER; kernel <= SM_KERNEL_AVX2; kernel++) {
        if (can_run(kernel))
            tcase_add_loop_test(tests, test, kernel, kernel + 1);
    }
}

void use_kernel(sm_index *index, int kernel)
{
    index->kernel = (sm_kernel)kernel;
}
