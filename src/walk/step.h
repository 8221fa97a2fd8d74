/*
 * One step from a frame to its caller, by a rule: find the CFA, judge it, and go. The walker, the
 * cursor and the kernel's foreign frames all take it. Only take_managed_frames() has its own.
 */
#ifndef SM_WALK_STEP_H
#define SM_WALK_STEP_H

#include "walk/walker.h"

/* False if the register that it counts from cannot be read. */
SM_INLINE bool sm_find_cfa(const sm_registers *regs, const sm_rule *rule, int32_t offset,
                           uint64_t *cfa)
{
    uint64_t base;
    if (!sm_registers_address(regs, rule->cfa_column, &base))
        return false;
    *cfa = base + (uint64_t)offset;
    return true;
}

/* A managed frame's roots may count from another stack pointer than its call left. */
SM_INLINE uint64_t sm_managed_sp(const sm_registers *regs, const sm_layout *layout, uint64_t cfa)
{
    return layout->call->sp_from_cfa ? cfa - layout->frame_size : regs->sp;
}

typedef enum sm_cfa_verdict {
    SM_CFA_IS_SOUND,
    SM_CFA_LEAVES_COPY,
    SM_CFA_IS_OUT_OF_BOUNDS,
    SM_CFA_IS_IMPOSSIBLE,
} sm_cfa_verdict;

/*
 * A copied stack's end is not known, so only a caller within `reach` is taken to be in it. A frame
 * that may switch stacks need not lead upwards.
 */
SM_INLINE sm_cfa_verdict sm_judge_cfa(const sm_walker *walker, uint64_t cfa, uint64_t reach,
                                      bool must_rise)
{
    if (walker->regs.delta && cfa - walker->regs.sp > reach)
        return SM_CFA_LEAVES_COPY;
    if (cfa > walker->stack_high || cfa < walker->stack_low)
        return SM_CFA_IS_OUT_OF_BOUNDS;
    return cfa % SM_WORD || cfa < 4096 || (must_rise && cfa <= walker->regs.sp)
               ? SM_CFA_IS_IMPOSSIBLE
               : SM_CFA_IS_SOUND;
}

/* False, with nothing changed, if the return address cannot be read. */
SM_INLINE bool sm_step(sm_walker *walker, const sm_rule *rule, uint64_t cfa)
{
    sm_registers *regs = &walker->regs;
    uint64_t pc_at = cfa + (uint64_t)rule->ra_offset, pc;
    if (!sm_memory_read(regs->memory, pc_at, &pc, sizeof pc))
        return false;
    sm_rule_apply(rule, cfa, regs);
    regs->pc = pc & walker->index->pc_mask;
    regs->pc_at = pc_at;
    regs->sp = cfa;
    return true;
}

#endif
