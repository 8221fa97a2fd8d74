/*
 * The *marker* decides where a scan stops and where it leaves marks.
 *
 *     older   | frame G         |   G and all older frames have not run since the mark was left,
 *             | mark            |   because G's next call would have overwritten it.
 *     younger | frame F         |   F returns to the relay, which jumps to G.
 *
 * Each mark makes a return slow, so marks lie at doubling distances from the top. After any number
 * of returns, the next scan then visits at most about as many frames again.
 *
 * A mark says that all older frames were visited, so marks are only planned during the walk, and
 * written at its end.
 */
#ifndef SM_WALK_MARKER_H
#define SM_WALK_MARKER_H

#include "index/relay_pool.h"
#include "walk/walker.h"

#define SM_PLANNED_MARKS 24
#define SM_KEEP_MARK 0

typedef struct sm_planned_mark {
    uint64_t sp;    /* Of the frame that it returns to. */
    uint32_t depth; /* In words from the top. */
    int16_t slot;   /* Where the return address is, in words from `sp`. */
    uint8_t age;    /* 1 for a new mark, more for one that gets older, or SM_KEEP_MARK. */
} sm_planned_mark;

typedef struct sm_marker {
    bool leaves_marks, stops_at_mark;
    uint8_t promotion_age;
    uint16_t spacing; /* The index's. */

    /* For the current stack. */
    uint64_t top;     /* Distances count from here. */
    uint64_t due;     /* The managed frame that reaches this gets the next mark. */
    uint64_t stop_sp; /* That of the first frame that was skipped, or 0. */
    size_t count;
    sm_planned_mark planned[SM_PLANNED_MARKS];
} sm_marker;

SM_INLINE bool sm_is_at_mark(const sm_walker *walker)
{
    return sm_is_mark((sm_return_address){walker->regs.pc}) && !walker->interrupted;
}

/* Puts the true return address in place of the mark, in the walker but not in the stack. */
SM_INLINE const sm_relay *sm_see_through_mark(sm_registers *regs)
{
    const sm_relay *relay = sm_relay_of((sm_return_address){regs->pc});
    regs->pc = relay->target;
    regs->pc_at = (uintptr_t)&relay->target;
    return relay;
}

/* Forgets the plan, and counts distances from `sp`. */
SM_INLINE void sm_marker_restart(sm_marker *marker, uint64_t sp)
{
    marker->top = sp;
    marker->due = marker->leaves_marks ? sp + marker->spacing : UINT64_MAX;
    marker->stop_sp = 0;
    marker->count = 0;
}

/* The walker's frame is managed, and its CFA reaches `due`. */
void sm_marker_plan(sm_marker *marker, const sm_walker *walker, uint64_t cfa);

/* The walk goes on at another place in memory, as after a signal handler on its own stack. */
void sm_marker_jump(sm_marker *marker, uint64_t from_sp, uint64_t to_sp);

/* For a walker that is at a mark. Returns whether the scan may stop. */
bool sm_marker_meet(sm_marker *marker, const sm_walker *walker);

/* The walker is at the stack's end, or at the mark where the scan stops. */
void sm_marker_write(sm_marker *marker, const sm_walker *walker);

#endif
