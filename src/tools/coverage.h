/* --coverage: the counted safepoints of the binaries, and the reports on them. */
#ifndef SM_TOOLS_COVERAGE_H
#define SM_TOOLS_COVERAGE_H

#include "tools/request.h"

#include <stackmap/coverage.h>

/* The strings are shared and last until exit, so equal ones have one address. */
typedef struct counted_site {
    const char *binary;
    const char *function, *symbol;
    uint64_t function_address, address;
    uint64_t frames, roots; /* In all scans. */
    /* Where the call is written, and where it is in its function if that differs. NULL if unknown.
     */
    const char *file, *outer_file;
    uint32_t line, column, outer_line;
} counted_site;

typedef struct coverage {
    counted_site *sites;
    size_t count, seen;
} coverage;

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

/* Orders for qsort. Each falls back on the binary and the address. */
int by_function(const void *left, const void *right);
int by_file(const void *left, const void *right);

static inline bool in_same_function(const counted_site *a, const counted_site *b)
{
    return a->binary == b->binary && a->function_address == b->function_address;
}

/* These reorder the sites. */
void put_coverage(coverage *all);
void json_coverage(coverage *all);
bool put_lcov(coverage *all);

#endif
