/* --coverage: the counted safepoints of the binaries, and the reports on them. */
#ifndef SM_TOOLS_COVERAGE_H
#define SM_TOOLS_COVERAGE_H

#include "tools/request.h"

#include <stackmap/coverage.h>
#include <stackmap/names.h>

/* The strings are shared and last until exit, so equal ones have one address. */
typedef struct counted_site {
    const char *binary;
    const char *function, *symbol;
    uint64_t function_address, address;
    uint64_t frames, roots; /* In all scans. */
    /* Where the call is written, and then each call that it was inlined into. */
    const sm_source_line *chain;
    size_t chain_length;
    sm_source_line line; /* One of those, or zero. */
} counted_site;

typedef struct coverage {
    counted_site *sites;
    size_t count, seen;
} coverage;

/*
 * A safepoint counts for every line of its chain. So this has a copy of it for each, or with
 * `by_whole_files` for each file, in the order of by_file(). Its `sites` are for free().
 */
coverage spread_over_lines(const coverage *all, bool by_whole_files);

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
bool put_lcov(const coverage *all);

#endif
