/*
 * The kernel. take_managed_frames() is the whole common path of a scan.
 *
 *               higher addresses: older frames
 *     cfa    -> +--------------------+   the caller's sp, and so the next frame's
 *               | return address     |   the key of the next frame's entry
 *               | saved registers    |   where the entry's rule says
 *               | locals and slots   |   origin + 8 * i, for each bit i of the entry's mask
 *     sp     -> +--------------------+   cfa = sp + 8 * words
 *               | return address     |   at `pc_at`: the key of this frame's entry
 *
 * Where a call pushes nothing, the rule also says where in its frame the return address is.
 *
 * The including file defines KERNEL and KERNEL_COUNTING, the functions' names; KERNEL_TARGET, their
 * attributes; and these two, which may write up to 8 addresses more than they are asked for:
 *
 *     list_mask(out, origin, mask)             the slot of each bit; returns the end of the list
 *     list_places(out, origin, places, count)  the slot of each place
 */
#include "walk/counting.h"
#include "walk/foreign.h"
#include "walk/kernel.h"
#include "walk/kernel_state.h"
#include "walk/step.h"

/* No value of the loop's then lives across a call, so the compiler keeps them all in registers. */
#define CALL_OUT(state, position, call) \
    ((state)->at = *(position), (call), *(position) = (state)->at)

typedef struct frame {
    uint64_t origin, cfa, pc_at, fp_at;
} frame;

KERNEL_TARGET SM_INLINE bool is_below_limit(sm_kernel_state *state, uint64_t cfa)
{
    if (SM_LIKELY(cfa < state->limit))
        return true;
    state->refused_cfa = cfa;
    return false;
}

/* These two return false if the frame is not wholly between sp and the limit. */

KERNEL_TARGET SM_INLINE bool measure_by_sp(sm_kernel_state *state, const sm_position *at,
                                           const sm_rule *rule, uint64_t words, frame *found)
{
    uint64_t cfa = at->sp + words * SM_WORD;
    *found = (frame){at->sp, cfa,
                     cfa + (uint64_t)(SM_NATIVE_RA_IS_PUSHED ? -SM_WORD : rule->ra_offset), 0};
    return is_below_limit(state, cfa);
}

KERNEL_TARGET SM_INLINE void apply_pending_rules(sm_kernel_state *state, sm_position *at)
{
    if (at->pending_rules)
        CALL_OUT(state, at, sm_kernel_apply_pending_rules(state));
}

KERNEL_TARGET SM_INLINE bool measure_by_fp(sm_kernel_state *state, sm_position *at,
                                           const sm_rule *rule, uint64_t words, frame *found)
{
    if (SM_UNLIKELY(!at->fp_at)) {
        apply_pending_rules(state, at);
        const sm_registers *regs = &state->scanner->walker.regs;
        if (!sm_is_in_memory(regs, SM_FP_COLUMN))
            return false;
        at->fp_at = regs->at[SM_FP_COLUMN];
    }
    uint64_t fp = sm_stack_word(at->fp_at) + state->delta;
    bool is_fixed = SM_NATIVE_RA_IS_PUSHED && SM_NATIVE_FP_POINTS_TO_SAVED_FP;
    uint64_t cfa = fp + (uint64_t)(is_fixed ? 2 * SM_WORD : rule->cfa_offset);
    uint64_t fp_at =
        SM_NATIVE_FP_POINTS_TO_SAVED_FP ? fp : cfa + (uint64_t)rule->ra_offset - SM_WORD;
    *found = (frame){words ? cfa - words * SM_WORD : at->sp, cfa, fp_at + SM_WORD, fp_at};
    return fp_at % SM_WORD == 0 && fp_at >= at->sp && cfa > fp_at &&
           cfa - at->sp >= words * SM_WORD && is_below_limit(state, cfa);
}

KERNEL_TARGET SM_INLINE void defer_rule(sm_kernel_state *state, sm_position *at, unsigned number,
                                        uint64_t cfa)
{
    state->cfa_by_rule[number] = cfa;
    at->pending_rules |= SM_BIT(number);
}

#include "walk/kernel_packed.h"

/* Takes frames while they are in the current table. `log` is NULL unless frames are counted. */
KERNEL_TARGET SM_INLINE void take_managed_frames(sm_kernel_state *state, sm_position *at,
                                                 sm_frame_log *log)
{
    const sm_table_view *view = &state->view;
    for (sm_entry entry = 0;;) {
        /* Find the entry. In a recursion it is the last one, and otherwise nearly always cached. */
        sm_return_address address = sm_return_address_at(state->scanner->walker.index, at->pc_at);
        uint64_t key = address.value - view->base;
        if (key != sm_entry_key(entry)) {
            uint32_t hash = (uint32_t)key * view->multiplier;
            entry = sm_load_entry(&state->guesses[hash >> state->guess_shift]);
            if (SM_UNLIKELY(key != sm_entry_key(entry))) {
                if (key - 1 >= SM_TABLE_SPAN)
                    return;
                CALL_OUT(state, at, entry = sm_kernel_find_entry(state, (uint32_t)key));
            }
        }

        /* Find the frame's extent, and list its roots. */
        frame found;
        sm_entry_kind kind = sm_entry_kind_of(entry);
        if (SM_LIKELY(kind == SM_BY_SP) || kind == SM_BY_FP) {
            const sm_rule *rule = &view->rules[sm_entry_rule(entry)].rule;
            uint64_t words = sm_entry_words(entry);
            if (SM_LIKELY(kind == SM_BY_SP) ? !measure_by_sp(state, at, rule, words, &found)
                                            : !measure_by_fp(state, at, rule, words, &found))
                return;
            at->out = list_mask(at->out, found.origin, sm_entry_mask(entry));
            defer_rule(state, at, sm_entry_rule(entry), found.cfa);
        } else {
            if (kind == SM_GENERAL || !take_packed_frame(state, at, entry, &found))
                return;
            entry = 0;
        }

        /* Move to the caller. */
        at->sp = found.cfa;
        at->pc_at = found.pc_at;
        at->fp_at = found.fp_at;
        __builtin_prefetch(sm_pointer(at->sp + state->fetch_distance));
        if (log && (log->frames[log->count++] = address, log->count == SM_LOGGED_FRAMES))
            CALL_OUT(state, at,
                     sm_count_logged_frames(log, &state->scanner->walker.index->registry));
        if (SM_UNLIKELY(at->out >= state->full)) {
            CALL_OUT(state, at, sm_kernel_flush(state));
            entry = 0;
        }
    }
}

/* Runs take_managed_frames() from where the walker is, and leaves the walker where it stops. */
KERNEL_TARGET SM_INLINE void take_from_table(sm_kernel_state *state, sm_frame_log *log)
{
    const sm_registers *start = &state->scanner->walker.regs;
    sm_position at = {start->sp, start->pc_at, 0, state->at.pending_rules,
                      state->batch->slots + state->batch->slot_count};
    take_managed_frames(state, &at, log);
    state->at.pending_rules = at.pending_rules;
    state->batch->slot_count = (size_t)(at.out - state->batch->slots);
    sm_walker *walker = &state->scanner->walker;
    sm_registers *regs = &walker->regs;
    if (at.sp == regs->sp)
        return;

    regs->sp = at.sp;
    regs->pc_at = at.pc_at;
    regs->pc = sm_return_address_at(walker->index, at.pc_at).value;
    state->stale_columns = at.pending_rules ? UINT64_MAX : 0;
    /* C that keeps a frame pointer needs that register next, and no other. */
    if (at.fp_at) {
        regs->at[SM_FP_COLUMN] = at.fp_at;
        sm_registers_saved(regs, SM_BIT(SM_FP_COLUMN));
        state->saved_by[SM_FP_COLUMN] = at.sp;
        state->stale_columns &= ~SM_BIT(SM_FP_COLUMN);
    }
}

/* Leaves a foreign frame by its cached rule. False if the walker must see it. */
KERNEL_TARGET SM_INLINE bool take_foreign_frame(sm_kernel_state *state, const sm_rule *rule)
{
    sm_walker *walker = &state->scanner->walker;
    uint64_t cfa;
    if (rule->prologue ||
        (rule->cfa_column != SM_NATIVE_SP_COLUMN &&
         (rule->cfa_column >= SM_NATIVE_ROOT_COLUMNS ||
          !sm_kernel_can_read(state, rule->cfa_column))) ||
        !sm_find_cfa(&walker->regs, rule, rule->cfa_offset, &cfa) ||
        sm_judge_cfa(walker, cfa, SM_COPY_REACH, true) != SM_CFA_IS_SOUND || cfa >= state->end ||
        rule->ra_offset % SM_WORD || !sm_step(walker, rule, cfa))
        return false;
    uint64_t changed = (rule->saved | rule->lost) & (SM_BIT(SM_NATIVE_ROOT_COLUMNS) - 1);
    state->stale_columns &= ~changed;
    while (changed)
        state->saved_by[sm_pop_bit(&changed)] = cfa;
    return true;
}

KERNEL_TARGET SM_INLINE void run_kernel(sm_batch *batch, sm_frame_log *log)
{
    sm_scanner *scanner = batch->scanner;
    sm_index *index = scanner->walker.index;
    const sm_scan_table *main = atomic_load(&index->tables.main);
    uint64_t generation = atomic_load(&index->generation);
    sm_kernel_state state;
    state.scanner = scanner;
    state.batch = batch;
    state.full = batch->slots + SM_BATCH_SLOTS;
    state.table = state.last_table = NULL;
    state.fetched_tables = 0;
    if (main)
        sm_kernel_use_table(&state, main);
    sm_kernel_start_stack(&state);

    for (;;) {
        if (state.table && (!state.doubts_table || sm_kernel_confirm_table(&state)))
            take_from_table(&state, log);
        sm_return_address address = {scanner->walker.regs.pc};
        if (sm_kernel_plan_mark(&state) || (sm_is_mark(address) && !sm_scanner_meet_mark(scanner)))
            continue;
        sm_rule rule;
        bool is_end = sm_ends_stack(index, address) || sm_is_mark(address);
        bool is_foreign = !is_end && !index->vets_foreign_frames &&
                          sm_find_cached_rule(index, generation, address, &rule);
        if (is_end || (is_foreign && rule.ends_stack)) {
            sm_end_stack(scanner, batch);
            if (scanner->is_done)
                return;
            sm_kernel_start_stack(&state);
        } else if (is_foreign ? !take_foreign_frame(&state, &rule)
                              : !sm_kernel_change_table(&state)) {
            sm_kernel_apply_pending_rules(&state);
            return;
        }
    }
}

KERNEL_TARGET SM_HOT void KERNEL(sm_batch *batch)
{
    run_kernel(batch, NULL);
}

KERNEL_TARGET void KERNEL_COUNTING(sm_batch *batch)
{
    sm_frame_log log;
    log.last = (sm_placed_counters){0};
    log.count = 0;
    run_kernel(batch, &log);
    sm_count_logged_frames(&log, &batch->scanner->walker.index->registry);
}
