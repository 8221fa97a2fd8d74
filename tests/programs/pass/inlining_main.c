/* LTO would like to inline run() here, where the call of gc_collect() then had no record. */
#include "driver.h"
#include "support/collector.h"

uint64_t run(void);

static uint64_t run_and_collect(void)
{
    uint64_t result = run();
    gc_collect();
    return result;
}

int main(void)
{
    run_in_every_mode(run_and_collect);
    return 0;
}
