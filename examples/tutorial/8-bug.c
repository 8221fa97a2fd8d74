/* Step 8: this program breaks a rule, and crashes. */
#include "allocating.h"

static void refill(void)
{
    copying job = {.from = chunk, .to = new_space(1 << 16)};
    check(sm_scan(the_index, visit, &job, &err));
    chunk = finish(&job, job.to.start);
}

uintptr_t favourite; /* An integer is no root. */

__attribute__((noinline)) static long ask_favourite(void)
{
    return ((cell SM_GC *)favourite)->number;
}

int main(void)
{
    open_index();
    favourite = (uintptr_t)cons(42, NULL);
    refill();
    printf("%ld\n", ask_favourite() + churn());
}
