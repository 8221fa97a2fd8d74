/* The lists that debuggers read. */
#ifndef SM_INDEX_DESCRIPTOR_H
#define SM_INDEX_DESCRIPTOR_H

#include "index/globals.h"

/*
 * It stands just before an item of a list, whose first word is the address of the next item, and
 * holds the address of the word that points to this one.
 */
typedef struct sm_back_link {
    volatile uint64_t *pointer;
} sm_back_link;

/* A debugger may stop the process anywhere, so one store links or unlinks a whole item. */
void sm_link_described(volatile uint64_t *first, sm_back_link *item);
void sm_unlink_described(sm_back_link *item);

/* Code that this process added. */
typedef struct sm_added_module {
    sm_module module;
    sm_bytes packed_map;
    sm_globals_link with_globals;
    sm_back_link link;
    sm_described_module described;
} sm_added_module;

void sm_describe_index(const uint64_t stack_ends[2], const sm_index_options *options);
void sm_describe_module(sm_added_module *added);

/* `link` stands before an sm_described_world. */
void sm_describe_world(sm_back_link *link);

/* For a module or a world. */
void sm_withdraw(sm_back_link *link);

#endif
