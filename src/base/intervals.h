/* Spans that may nest, each with a value, for finding the innermost one around an address. */
#ifndef SM_BASE_INTERVALS_H
#define SM_BASE_INTERVALS_H

#include "base/address.h"
#include "base/vector.h"

typedef struct sm_interval {
    sm_span span;
    size_t value;   /* Of equal intervals, the one with the greatest is the innermost. */
    size_t outlier; /* The nearest earlier interval that ends later, plus one; or 0. */
} sm_interval;

typedef SM_VECTOR(sm_interval) sm_intervals;

/* An empty interval is left out. False when out of memory. */
static inline bool sm_intervals_add(sm_intervals *all, uint64_t start, uint64_t end, size_t value)
{
    return start >= end || SM_APPEND(all, ((sm_interval){sm_span_between(start, end), value, 0}));
}

/* Call it between the last add and the first find. */
void sm_intervals_seal(sm_intervals *all);

const sm_interval *sm_intervals_find(const sm_intervals *all, uint64_t address);

#endif
