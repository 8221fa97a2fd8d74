/* Step 2: move every object at every allocation. */
#include "copying.h"

static space heap;

static void collect(void)
{
    copying job = {.from = heap, .to = new_space(1 << 16)};
    check(sm_scan(the_index, visit, &job, &err));
    heap = finish(&job, job.to.start);
}

static cell SM_GC *cons(long number, cell SM_GC *next)
{
    collect(); /* This changes `next`. */
    cell SM_GC *made = (cell SM_GC *)heap.next;
    heap.next += sizeof(cell);
    *made = (cell){next, number};
    return made;
}

int main(void)
{
    open_index();
    cell SM_GC *list = NULL;
    for (long i = 1; i <= 100; i++)
        list = cons(i, list);
    printf("%ld\n", sum(list));
}
