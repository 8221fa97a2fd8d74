#include "driver.h"

uint64_t run(void);

__attribute__((constructor)) static void run_before_main(void)
{
    run_in_every_mode(run);
}
