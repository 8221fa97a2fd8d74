#include "timing.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define HUGE_PAGE ((size_t)2 << 20)
#define STACK_BYTES ((size_t)256 << 20)

double now_ns(void)
{
    static time_t start;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    start = start ? start : now.tv_sec;
    return (double)(now.tv_sec - start) * 1e9 + (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

summary summarise(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, ascending);
    double median = samples[count / 2];
    return (summary){median, 50 * (samples[count * 3 / 4] - samples[count / 4]) / median};
}

void print_summary(const char *measure, const char *subject, summary result)
{
    printf("%s\t%s\t%.3f\t%.1f\n", measure, subject, result.median, result.spread);
}

void print_result(const char *measure, const char *subject, double *samples, size_t count)
{
    print_summary(measure, subject, summarise(samples, count));
}

uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 33;
}

/* Word by word: memset would bypass the caches at this size. */
void chill_caches(size_t bytes)
{
    static volatile uint64_t *nursery;
    if (!nursery)
        nursery = allocate_zeroed(LARGEST_NURSERY, 1);
    for (size_t i = 0; i < bytes / sizeof *nursery; i++)
        nursery[i] = i;
}

static void (*running)(char **arguments);

static void *call(void *arguments)
{
    running(arguments);
    return NULL;
}

void on_large_stack(void (*run)(char **arguments), char **arguments)
{
    running = run;
    pthread_t thread;
    pthread_attr_t large;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, STACK_BYTES);
    if (pthread_create(&thread, &large, call, arguments) != 0)
        die("cannot start a thread");
    pthread_join(thread, NULL);
}

void die(const char *message)
{
    fprintf(stderr, "bench: %s\n", message);
    exit(EXIT_FAILURE);
}

void *allocate_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        die("out of memory");
    return memory;
}

void *allocate_table(size_t size)
{
    void *memory;
    if (posix_memalign(&memory, size < HUGE_PAGE ? 64 : HUGE_PAGE, size) != 0)
        die("out of memory");
    if (size >= HUGE_PAGE)
        madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memset(memory, 0, size);
}
