/* From step 3 on: allocation without a call. */
#ifndef TUTORIAL_ALLOCATING_H
#define TUTORIAL_ALLOCATING_H

#include "copying.h"

/* The free memory that this thread takes cells from. */
static _Thread_local space chunk;

/* It leaves room in `chunk` for at least one cell, and may collect. */
static void refill(void);

static inline cell SM_GC *cons(long number, cell SM_GC *next)
{
    if (__builtin_expect(chunk.next == chunk.end, 0))
        refill();
    cell SM_GC *made = (cell SM_GC *)chunk.next;
    chunk.next += sizeof(cell);
    *made = (cell){next, number};
    return made;
}

/* Makes 10,000 lists of the numbers up to 100, and adds them all up. */
static long churn(void)
{
    long total = 0;
    for (int round = 0; round < 10000; round++) {
        cell SM_GC *list = NULL;
        for (long i = 1; i <= 100; i++)
            list = cons(i, list);
        total += sum(list);
    }
    return total;
}

#endif
