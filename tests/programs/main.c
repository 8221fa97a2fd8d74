#include "driver.h"

uint64_t run(void);

int main(void)
{
    run_in_every_mode(run);
    return 0;
}
