/* Reads a frame's chain (format/pass_output.h), which may be damaged like any part of a stack. */
#ifndef SM_WALK_CHAIN_H
#define SM_WALK_CHAIN_H

#include "walk/walker.h"

typedef struct sm_chain {
    const sm_memory *memory;
    sm_span frame;
    uint64_t head, next;
    uint64_t links_left; /* More than the frame has room for would be a loop. */
    bool is_damaged;
} sm_chain;

sm_chain sm_chain_at(const sm_registers *regs, const sm_walk_frame *frame, sm_location head);

/* Gives the run's own address in `first`. False at the end, or at damage. */
bool sm_next_in_chain(sm_chain *chain, sm_listed_run *run);

#define SM_DAMAGED_CHAIN(err)         \
    SM_FAIL(err, SM_ERR_BAD_STACK, 0, \
            "this frame's list of its allocas is damaged, as by a write past the end of one")

#endif
