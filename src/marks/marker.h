/*
 * The *marker* decides where a scan leaves marks.
 *
 *     older   | frame G         |   G and all older frames have not run since the mark was left,
 *             | mark            |   because G's next call would have overwritten it.
 *     younger | frame F         |   F returns to the relay, which jumps to G.
 *
 * Each mark makes a return slow, so marks lie at doubling distances from the top. After any number
 * of returns, the next scan then visits at most about as many frames again.
 *
 * A mark says that no older root is young. So marks are only planned during the walk, a young root
 * cancels those before it, and the rest are written at the stack's end.
 *
 * A world's fiber that has no young root at all becomes *idle*, by a bit in its context.
 */
#ifndef SM_MARKS_MARKER_H
#define SM_MARKS_MARKER_H

#include "arch/registers.h"
#include "marks/relay_pool.h"

#define SM_PLANNED_MARKS 24

typedef struct sm_planned_mark {
    uint64_t sp;         /* Of the frame that it returns to. */
    uint32_t depth;      /* In words from the top. */
    int16_t slot;        /* Where the return address is, in words from `sp`. */
    uint16_t first_root; /* It hides the batch's slots from this one on. */
} sm_planned_mark;

typedef struct sm_marker {
    bool makes_idle;
    bool has_written;

    /* The index's. */
    uint16_t spacing, owner;
    uint64_t pc_mask;
    sm_registry *registry;

    /* For the current stack. */
    bool may_be_idle;
    sm_context *context;
    uint64_t top; /* Distances count from here. */
    uint64_t due; /* The managed frame that reaches this gets the next mark. */
    size_t count;
    sm_planned_mark planned[SM_PLANNED_MARKS];
} sm_marker;

/* Puts the true return address in place of the mark, in the registers but not in the stack. */
SM_INLINE const sm_relay *sm_see_through_mark(sm_registers *regs)
{
    const sm_relay *relay = sm_relay_of((sm_return_address){regs->pc});
    regs->pc = relay->target;
    regs->pc_at = (uintptr_t)&relay->target;
    return relay;
}

/* For when nothing may hide the frames so far. Distances then count from `sp`. */
SM_INLINE void sm_marker_restart(sm_marker *marker, uint64_t sp)
{
    marker->top = sp;
    marker->due = sp + marker->spacing;
    marker->count = 0;
    marker->may_be_idle = false;
}

SM_INLINE void sm_marker_start(sm_marker *marker, sm_context *context)
{
    sm_marker_restart(marker, (uintptr_t)(context + 1));
    marker->context = context;
    marker->may_be_idle = marker->makes_idle;
}

SM_INLINE bool sm_marker_has_plans(const sm_marker *marker)
{
    return marker->count || marker->may_be_idle;
}

/* The frame of `regs` is managed, its CFA reaches `due`, and its roots are not yet in the batch. */
void sm_marker_plan(sm_marker *marker, const sm_registers *regs, uint64_t cfa, size_t first_root);

/* The walk goes on at another place in memory, as after a signal handler on its own stack. */
void sm_marker_jump(sm_marker *marker, uint64_t from_sp, uint64_t to_sp);

typedef bool sm_stays_young_fn(const void *object, void *data);

/* For each batch, once the visitor has seen it. */
void sm_marker_ask(sm_marker *marker, void **const *slots, size_t count,
                   sm_stays_young_fn *stays_young, void *data);

/*
 * For these two `regs` is at the stack's end, or at the mark where the scan stops. The first
 * spares the last batch some questions, and the second needs it to be empty.
 */
void sm_marker_drop_close_plans(sm_marker *marker, const sm_registers *regs);
void sm_marker_write(sm_marker *marker, const sm_registers *regs);

#endif
