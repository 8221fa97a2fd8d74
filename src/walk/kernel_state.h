/*
 * What the kernels share: their state, and the frames that are not plain but need nothing unusual.
 * Whatever is left is handed to the walker, which also makes every error.
 */
#ifndef SM_WALK_KERNEL_STATE_H
#define SM_WALK_KERNEL_STATE_H

#include "walk/native.h"
#include "walk/scanner.h"

/* A stack is taken in stretches that double. A shallow one ends before any preparing would pay. */
#define SM_FIRST_STRETCH 16
#define SM_LONGEST_STRETCH 128
#define SM_LONGEST_PERIOD 8

/* Before a stretch lie the last frames of the one before, and before those the older ones that
 * still say where a register is. */
#define SM_KEPT_FRAMES (SM_NATIVE_PRESERVED + SM_LONGEST_PERIOD)

/* The least that is mapped along with any address. */
#define SM_PAGE_BYTES 4096
#define SM_PAGE_WORDS (SM_PAGE_BYTES / SM_WORD)

/* Few frames ask where a callee-saved register is, so a kernel only notes whom it passed. */
typedef struct sm_passed_frame {
    uint64_t entry;
    uint64_t cfa;
} sm_passed_frame;

typedef struct sm_kernel_state {
    sm_scanner *scanner;
    const sm_table *table;
    uint64_t sp, pc_at;
    uint64_t limit; /* The walker takes the frame that reaches it. */

    sm_passed_frame *passed, *passed_end;
    uint64_t changed; /* Columns whose place is to be found among the passed frames. */
    size_t period;    /* Of a recursion, in frames; or 0. */
    bool is_deep;     /* Or likely to be. */
    uint64_t stretch_start, mean_frame;
    uint64_t window_end;
    size_t unplain_frames;
    sm_passed_frame frames[SM_KEPT_FRAMES + SM_LONGEST_STRETCH];
    _Alignas(SM_CACHE_LINE)
        uint64_t found[SM_PAGE_WORDS]; /* Look-ahead's entries, by place in the page. */
} sm_kernel_state;

/* Finds the oldest passed frame that saved each of these columns. */
void sm_kernel_settle(sm_kernel_state *state, uint64_t columns);

/* When `passed` has reached its end. */
void sm_kernel_start_stretch(sm_kernel_state *state);

/* Takes the roots of a managed frame, if `shape` is given, and steps. False if it did neither. */
bool sm_kernel_take_by_rule(sm_kernel_state *state, const sm_rule *rule, const sm_shape *shape);

/* False if the walker must see the frame, or if it is not known to be foreign. */
bool sm_kernel_take_foreign(sm_kernel_state *state, uint64_t pc);

void sm_kernel_hand_over(sm_kernel_state *state, uint64_t pc);

SM_INLINE uint64_t sm_stack_word(uint64_t address)
{
    return *(const uint64_t *)sm_pointer(address);
}

SM_INLINE uint64_t *sm_window_place(uint64_t *found, uint64_t address)
{
    return &found[address % SM_PAGE_BYTES / SM_WORD];
}

SM_INLINE uint64_t sm_kernel_pc_mask(const sm_kernel_state *state)
{
    return SM_NATIVE_RA_IS_PUSHED ? UINT64_MAX : state->scanner->walker.index->pc_mask;
}

SM_INLINE void sm_kernel_start(sm_kernel_state *state, sm_scanner *scanner)
{
    const sm_walker *walker = &scanner->walker;
    state->scanner = scanner;
    state->table = walker->table;
    state->sp = walker->regs.sp;
    state->pc_at = walker->regs.pc_at;
    state->limit =
        sm_min(walker->stack_high, state->sp < scanner->stop_at ? scanner->stop_at : UINT64_MAX);
    state->passed = state->frames + SM_KEPT_FRAMES;
    state->passed_end = state->passed + SM_FIRST_STRETCH;
    state->changed = state->period = state->window_end = state->mean_frame = 0;
    state->unplain_frames = 0;
    state->stretch_start = state->sp;
    state->is_deep = scanner->expects_depth;
}

SM_INLINE bool sm_kernel_ends_at(const sm_kernel_state *state, uint64_t pc)
{
    const uint64_t *ends = state->scanner->walker.index->stack_ends;
    return state->scanner->has_ended = pc == ends[0] || pc == ends[1];
}

/* Whether these columns' values are in memory, at their `at`. */
SM_INLINE bool sm_kernel_can_read(sm_kernel_state *state, uint64_t columns)
{
    const sm_registers *regs = &state->scanner->walker.regs;
    if (state->changed & columns)
        sm_kernel_settle(state, columns);
    return !(columns & ~(regs->known & ~regs->by_value));
}

SM_INLINE uint64_t sm_cfa_from_frame_pointer(const sm_step *step, uint64_t fp)
{
    return fp + (uint64_t)((1 - (SM_NATIVE_RA_IS_PUSHED ? -1 : step->ra_word)) * SM_WORD);
}

/* Whether the frame pointer bears out `*cfa`, which it may raise if the frame is dynamic. */
SM_INLINE bool sm_kernel_check_cfa(sm_kernel_state *state, const sm_step *step, uint64_t *cfa)
{
    if (!sm_kernel_can_read(state, SM_BIT(SM_FP_COLUMN)))
        return false;
    uint64_t least = *cfa;
    *cfa = sm_cfa_from_frame_pointer(step,
                                     sm_stack_word(state->scanner->walker.regs.at[SM_FP_COLUMN]));
    return step->kind & SM_STEP_DYNAMIC ? *cfa >= least && *cfa % SM_WORD == 0 : *cfa == least;
}

#endif
