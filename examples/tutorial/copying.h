/* From step 2 on: the objects, and how to copy the live ones from one space to another. */
#ifndef TUTORIAL_COPYING_H
#define TUTORIAL_COPYING_H

#include <stackmap.h>
#include <stackmap/managed.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct cell {
    struct cell SM_GC *next;
    long number;
} cell;

static inline long sum(const cell SM_GC *list)
{
    long total = 0;
    for (; list; list = list->next)
        total += list->number;
    return total;
}

/* Nothing below uses SM_GC, so it is all plain C. */

typedef struct space {
    uintptr_t start, next, end;
} space;

typedef struct copying {
    space from, to;
    size_t roots;
} copying;

static sm_index *the_index;
static _Thread_local sm_error err;

_Noreturn static void die(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void check(sm_status status)
{
    if (status != SM_OK)
        die(err.message);
}

static void open_index(void)
{
    check(sm_index_create(NULL, &the_index, &err));
    check(sm_index_sync(the_index, &err));
}

static space new_space(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        die("out of memory");
    return (space){(uintptr_t)start, (uintptr_t)start, (uintptr_t)start + size};
}

/* Its addresses are never used again, so a stale pointer into it faults. */
static void free_space(space old)
{
    if (old.start && mmap((void *)old.start, old.end - old.start, PROT_NONE,
                          MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        die("out of memory");
}

/* In a cell that has been copied, the first word is odd: the new address, plus 1. */
static uintptr_t forward(copying *job, uintptr_t object)
{
    if (object < job->from.start || object >= job->from.end)
        return object;
    uintptr_t *first_word = (uintptr_t *)object;
    if (*first_word % 2 == 0) {
        if (job->to.end - job->to.next <= sizeof(cell))
            die("the heap is full");
        memcpy((void *)job->to.next, first_word, sizeof(cell));
        *first_word = job->to.next + 1;
        job->to.next += sizeof(cell);
    }
    return *first_word - 1;
}

static void visit(void **const *slots, size_t count, void *data)
{
    copying *job = data;
    for (size_t i = 0; i < count; i++)
        *slots[i] = (void *)forward(job, (uintptr_t)*slots[i]);
    job->roots += count;
}

/* Copies all that the cells from `unscanned` on lead to, and returns the space that has them. */
static space finish(copying *job, uintptr_t unscanned)
{
    for (; unscanned < job->to.next; unscanned += sizeof(cell))
        *(uintptr_t *)unscanned = forward(job, *(uintptr_t *)unscanned);
    free_space(job->from);
    return job->to;
}

#endif
