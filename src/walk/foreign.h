#ifndef SM_WALK_FOREIGN_H
#define SM_WALK_FOREIGN_H

#include "index/index.h"

#include <stackmap/frame.h>

/* A frame that is not at a safepoint. */
typedef struct sm_foreign_frame {
    const sm_registers *regs;
    bool interrupted;
    bool may_be_managed; /* A managed function is not refused, and sets `is_managed`. */

    bool is_managed;
    sm_frame_kind kind; /* SM_FRAME_FOREIGN or SM_FRAME_END. */
} sm_foreign_frame;

/* Fills the frame's results and its exit, but not the CFA of an exit by rule. */
sm_status sm_identify_foreign(sm_index *index, sm_foreign_frame *frame, sm_exit *exit,
                              sm_error *err);

bool sm_is_in_open_module(sm_index *index, sm_return_address address);

SM_INLINE bool sm_find_cached_rule(sm_index *index, uint64_t generation, sm_return_address address,
                                   sm_rule *rule)
{
    bool may_be_closed;
    return sm_rule_cache_get(&index->foreign_rules, generation, address, rule, &may_be_closed) &&
           (SM_LIKELY(!may_be_closed) || sm_is_in_open_module(index, address));
}

#endif
