/* The process's one descriptor, which lists the added modules of all its indexes. */
#ifndef SM_REGISTRY_DESCRIPTOR_H
#define SM_REGISTRY_DESCRIPTOR_H

#include "registry/module.h"

void sm_describe_index(const uint64_t stack_ends[2], const sm_index_options *options);

/* Neither can fail. The module's `packed_map` is set. */
void sm_describe_module(sm_module *module);
void sm_withdraw_module(sm_module *module);

#endif
