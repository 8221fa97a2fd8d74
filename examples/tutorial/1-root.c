/* Step 1: find a root. */
#include <stackmap.h>
#include <stackmap/managed.h>
#include <stdio.h>
#include <stdlib.h>

static void visit(void **const *slots, size_t count, void *data)
{
    (void)data;
    for (size_t i = 0; i < count; i++) /* A collector would rewrite each slot. */
        if (*slots[i])
            printf("a root points to %ld\n", *(long *)*slots[i]);
}

int main(void)
{
    long SM_GC *box = (long SM_GC *)malloc(sizeof(long));
    *box = 42;

    sm_index *index;
    sm_error err;
    if (sm_index_create(NULL, &index, &err) != SM_OK || sm_index_sync(index, &err) != SM_OK ||
        sm_scan(index, visit, NULL, &err) != SM_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    printf("the box still holds %ld\n", *box);
}
