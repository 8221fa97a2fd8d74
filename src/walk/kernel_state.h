/* What the kernel keeps besides its place in the stack, and the things that it seldom does. */
#ifndef SM_WALK_KERNEL_STATE_H
#define SM_WALK_KERNEL_STATE_H

#include "walk/batch.h"

/* The kernel's place in the stack. */
typedef struct sm_position {
    uint64_t sp, pc_at;
    uint64_t fp_at;         /* Where the frame pointer is saved, if the last frame used it; or 0. */
    uint64_t pending_rules; /* A bit for each rule that is not yet applied. */
    void ***out;            /* The end of the batch's slots. */
} sm_position;

typedef struct sm_kernel_state {
    sm_scanner *scanner;
    sm_batch *batch;
    sm_position at;       /* The loop has it in registers, and leaves it here only during a call. */
    uint64_t end;         /* The walker takes the frame that reaches it. */
    uint64_t limit;       /* That, or where a mark is due, if that is sooner. */
    uint64_t refused_cfa; /* Of the last managed frame that reached `limit`. */
    uint64_t fetch_distance; /* The scanner's. */
    uint64_t delta;          /* The registers'. */
    void ***full;            /* The batch is full once `out` reaches this. */

    /* The table in use, and where a key's entry most likely is: `guesses[hash >> guess_shift]`. */
    const sm_scan_table *table;
    sm_table_view view; /* A copy, to save the loop a register. */
    const _Atomic sm_entry *guesses;
    unsigned guess_shift;
    bool doubts_table;     /* Its witness has yet to be checked. */
    unsigned misses;       /* Wrong guesses in this stack. */
    uint64_t looked_until; /* Look-ahead has read the stack below this. */
    const sm_scan_table *last_table;
    uint64_t fetched_tables; /* A bit for each table whose cache was prefetched, by hash. */

    /*
     * Few frames ask where a callee-saved register is, so the kernel does not follow each save. It
     * notes only the oldest frame that it has passed of each rule, which is all that can matter,
     * and applies those *pending* rules when a register is needed. A foreign frame's rule is
     * applied at once, and `saved_by` keeps a younger pending one from undoing it.
     */
    uint64_t stale_columns; /* Those that a pending rule may have moved. */
    uint64_t saved_by[SM_NATIVE_ROOT_COLUMNS];
    uint64_t cfa_by_rule[SM_ENTRY_RULES];
} sm_kernel_state;

SM_INLINE uint64_t sm_stack_word(uint64_t address)
{
    return *(const uint64_t *)sm_pointer(address);
}

SM_INLINE sm_return_address sm_return_address_at(const sm_index *index, uint64_t address)
{
    return (sm_return_address){sm_stack_word(address) &
                               (SM_NATIVE_RA_IS_PUSHED ? UINT64_MAX : index->pc_mask)};
}

SM_INLINE void sm_kernel_use_table(sm_kernel_state *state, const sm_scan_table *table)
{
    state->table = table;
    state->doubts_table = table->witness.place;
    state->view = table->view;
    state->guesses = table->cache ? table->cache : table->view.slots;
    state->guess_shift = table->cache ? 32 - SM_CACHE_BITS : table->sparse_shift;
}

SM_INLINE void sm_kernel_start_stack(sm_kernel_state *state)
{
    const sm_scanner *scanner = state->scanner;
    state->end = sm_min(scanner->walker.stack_high,
                        scanner->walker.regs.sp < scanner->stop_at ? scanner->stop_at : UINT64_MAX);
    state->limit = scanner->marker ? sm_min(state->end, scanner->marker->due) : state->end;
    state->refused_cfa = 0;
    state->delta = scanner->walker.regs.delta;
    state->fetch_distance = scanner->fetch_distance;
    state->misses = 0;
    state->looked_until = state->at.pending_rules = state->stale_columns = 0;
    memset(state->saved_by, 0, sizeof state->saved_by);
}

/* If the last frame was refused only because a mark is due, plans that and returns true. */
SM_INLINE bool sm_kernel_plan_mark(sm_kernel_state *state)
{
    sm_scanner *scanner = state->scanner;
    if (SM_LIKELY(state->refused_cfa < state->limit || state->refused_cfa >= state->end))
        return false;
    sm_marker_plan(scanner->marker, &scanner->walker.regs, state->refused_cfa,
                   state->batch->slot_count);
    state->limit = sm_min(state->end, scanner->marker->due);
    state->refused_cfa = 0;
    return true;
}

/* sm_rule_apply() for these columns alone, with no branch on which of them the frame saves. */
SM_INLINE void sm_kernel_apply_rule(sm_registers *regs, const sm_rule *rule, uint64_t cfa,
                                    uint64_t columns)
{
    uint64_t saved = rule->saved & columns;
#pragma GCC unroll 12
    for (unsigned column = 0; column < SM_NATIVE_ROOT_COLUMNS; column++) {
        uint64_t place = cfa + (uint64_t)rule->saved_at[column], before = regs->at[column];
        __asm__("" : "+r"(place), "+r"(before));
        regs->at[column] = saved >> column & 1 ? place : before;
    }
    sm_registers_saved(regs, saved);
    regs->known &= ~(rule->lost & columns);
}

/* The entry of a key that was not where it was guessed. One of kind SM_GENERAL if there is none. */
sm_entry sm_kernel_find_entry(sm_kernel_state *state, uint32_t key);

void sm_kernel_flush(sm_kernel_state *state);

void sm_kernel_apply_pending_rules(sm_kernel_state *state);

/* Applies the pending rules to one register alone, and leaves them pending. */
void sm_kernel_update_column(sm_kernel_state *state, unsigned column);

/* Whether the register's value can be read from the address `regs->at[column]`. */
SM_INLINE bool sm_is_in_memory(const sm_registers *regs, unsigned column)
{
    return regs->known & ~regs->by_value & SM_BIT(column);
}

SM_INLINE bool sm_kernel_can_read(sm_kernel_state *state, unsigned column)
{
    if (state->stale_columns & SM_BIT(column))
        sm_kernel_update_column(state, column);
    return sm_is_in_memory(&state->scanner->walker.regs, column);
}

/* For a table in doubt: whether it has the walker's return address, and its object is still there.
 */
bool sm_kernel_confirm_table(sm_kernel_state *state);

/* Returns whether another table has the walker's return address, and if so makes it the one. */
bool sm_kernel_change_table(sm_kernel_state *state);

#endif
