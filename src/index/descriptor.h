/* The list of added code that debuggers read. */
#ifndef SM_INDEX_DESCRIPTOR_H
#define SM_INDEX_DESCRIPTOR_H

#include "registry/module.h"

/* Code that this process added. */
typedef struct sm_added_module {
    sm_module module;
    sm_bytes packed_map;
    sm_described_module described;
    volatile uint64_t *described_by; /* The link that points to `described`. */
} sm_added_module;

void sm_describe_index(const uint64_t stack_ends[2], const sm_index_options *options);
void sm_describe_module(sm_added_module *added);
void sm_withdraw_module(sm_added_module *added);

#endif
