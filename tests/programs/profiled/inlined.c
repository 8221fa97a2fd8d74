/* Managed code, once the test gives each function a collector. Its line numbers are asserted. */
#include "./inlined.h"

long never(void)
{
    return *fresh();
}

static inline long own_helper(void)
{
    return *allocate();
}

long run(void)
{
    long GC *kept = fresh();
    log_it();
    return own_helper() + *kept;
}
