/* Prints the microseconds that create and sync take, their private KB, and the safepoints found. */
#include "timing.h"

#include <stackmap.h>
#include <stdio.h>

static long private_kilobytes(void)
{
    long kilobytes = -1;
    char line[256];
    FILE *status = fopen("/proc/self/smaps_rollup", "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "Anonymous: %ld", &kilobytes);
    if (!status || fclose(status) != 0 || kilobytes < 0)
        die("cannot read /proc/self/smaps_rollup");
    return kilobytes;
}

int main(void)
{
    sm_index *index;
    sm_error err;
    now_ns();
    double start = now_ns();
    if (sm_index_create(NULL, &index, &err) != SM_OK || sm_index_sync(index, &err) != SM_OK)
        die(err.message);
    double microseconds = (now_ns() - start) / 1000;
    sm_index_stats stats = {.size = sizeof stats};
    sm_index_get_stats(index, &stats);
    printf("%.1f %ld %zu\n", microseconds, private_kilobytes(), stats.safepoints);
    return 0;
}
