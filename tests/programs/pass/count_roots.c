/* Lets managed code ask how many of its roots hold an object. */
#include "support/collector.h"

#include <stackmap.h>
#include <stdio.h>
#include <stdlib.h>

long run(void), count_roots(void);

static void count(void **const *slots, size_t slot_count, void *held)
{
    for (size_t i = 0; i < slot_count; i++)
        *(long *)held += *slots[i] != NULL;
}

long count_roots(void)
{
    sm_index *index;
    long held = 0;
    if (sm_index_create(NULL, &index, NULL) || sm_index_sync(index, NULL) ||
        sm_scan(index, count, &held, NULL))
        abort();
    sm_index_destroy(index);
    return held;
}

int main(void)
{
    gc_start((sm_index_options){0}, true);
    printf("%ld\n", run());
}
