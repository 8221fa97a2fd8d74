/* Step 4: roots in global variables. */
#include "allocating.h"

static cell SM_GC *by_parity[2];

static void refill(void)
{
    copying job = {.from = chunk, .to = new_space(1 << 16)};
    check(sm_scan(the_index, visit, &job, &err));
    check(sm_scan_globals(the_index, visit, &job, &err));
    chunk = finish(&job, job.to.start);
}

int main(void)
{
    open_index();
    for (long i = 1; i <= 100; i++)
        by_parity[i % 2] = cons(i, by_parity[i % 2]);
    churn();
    printf("%ld %ld\n", sum(by_parity[0]), sum(by_parity[1]));
}
