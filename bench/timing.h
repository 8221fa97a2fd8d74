#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stddef.h>
#include <stdint.h>

double now_ns(void);

typedef struct summary {
    double median;
    double spread; /* Half the interquartile range, as a percentage of the median. */
} summary;

/* Reorders the samples. */
summary summarise(double *samples, size_t count);

/* A line for report.py. The second reorders the samples. */
void print_summary(const char *measure, const char *subject, summary result);
void print_result(const char *measure, const char *subject, double *samples, size_t count);

/* A fixed sequence, so that runs compare. */
uint64_t next_random(uint64_t *state);

#define LARGEST_NURSERY ((size_t)64 << 20)

/* Writes so many bytes, as a nursery's worth of allocation would. */
void chill_caches(size_t bytes);

void on_large_stack(void (*run)(char **arguments), char **arguments);

_Noreturn void die(const char *message);
void *allocate_zeroed(size_t count, size_t size);

/* Zeroed, and on huge pages if it is large, as the library's own tables are. */
void *allocate_table(size_t size);

#endif
