#include "base/intervals.h"

/* Real input never nests so deep, and other input must not make a search slow. */
#define DEEPEST 1024

static int outermost_first(const void *left, const void *right)
{
    const sm_interval *a = left;
    const sm_interval *b = right;
    if (a->span.start != b->span.start)
        return SM_COMPARE(a->span.start, b->span.start);
    return a->span.size != b->span.size ? SM_COMPARE(b->span.size, a->span.size)
                                        : SM_COMPARE(a->value, b->value);
}

void sm_intervals_seal(sm_intervals *all)
{
    SM_SORT(all, outermost_first);
    for (size_t i = 0; i < all->count; i++) {
        size_t earlier = i;
        while (earlier &&
               sm_span_end(all->items[earlier - 1].span) <= sm_span_end(all->items[i].span))
            earlier = all->items[earlier - 1].outlier;
        all->items[i].outlier = earlier;
    }
}

static int at_or_after(const void *address, const void *interval)
{
    return *(const uint64_t *)address >= ((const sm_interval *)interval)->span.start ? 1 : -1;
}

const sm_interval *sm_intervals_find(const sm_intervals *all, uint64_t address)
{
    size_t passed =
        sm_lower_bound(&address, all->items, all->count, sizeof(sm_interval), at_or_after);
    for (int depth = 0; passed && depth < DEEPEST; depth++) {
        if (sm_span_has(all->items[passed - 1].span, address))
            return &all->items[passed - 1];
        passed = all->items[passed - 1].outlier;
    }
    return NULL;
}
