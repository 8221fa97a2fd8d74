/*
 * Two kinds of address that are easy to confuse. A return address can lie just past its function,
 * so a search for the function, its module or its unwind data must use the byte before it.
 */
#ifndef SM_BASE_ADDRESS_H
#define SM_BASE_ADDRESS_H

#include "base/common.h"

/* Where a call returns to, without a signature. Safepoints are known by exactly this. */
typedef struct sm_return_address {
    uint64_t value;
} sm_return_address;

/* A byte of an instruction. */
typedef struct sm_code_address {
    uint64_t value;
} sm_code_address;

static inline sm_code_address sm_call_before(sm_return_address address)
{
    return (sm_code_address){address.value - 1};
}

/* A range of addresses, or of offsets in a file. A zeroed one is empty. */
typedef struct sm_span {
    uint64_t start, size;
} sm_span;

static inline sm_span sm_span_between(uint64_t start, uint64_t end)
{
    return (sm_span){start, end - start};
}

static inline uint64_t sm_span_end(sm_span span)
{
    return span.start + span.size;
}

static inline bool sm_span_has(sm_span span, uint64_t address)
{
    return address - span.start < span.size;
}

#endif
