/* Step 3: allocate inline, and collect only when the space is full. */
#include "allocating.h"

static void refill(void)
{
    copying job = {.from = chunk, .to = new_space(1 << 16)};
    check(sm_scan(the_index, visit, &job, &err));
    chunk = finish(&job, job.to.start);
}

int main(void)
{
    open_index();
    printf("%ld\n", churn());
}
