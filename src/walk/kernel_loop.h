/*
 * The scan kernel, compiled once for each instruction set.
 *
 * A walk is a chain of dependent loads: return address, table entry, next return address. The entry
 * holds the frame's size, so all else (checks, roots, registers) hangs off the chain. On a deep
 * stack the table comes off the chain too, as each entry is taken from one of two guesses:
 *
 *   Look-ahead   looks up every word of the coming page that could be a return address, all at
 *                once, so that the cache misses overlap.
 *   Repetition   takes the entry from the same place in the last cycle of a recursion.
 *
 * A guess is always some entry of this table, and counts only if it is that of the return address.
 *
 * The including file defines KERNEL, the function's name; KERNEL_TARGET, its attributes; and:
 *
 *   filter_init(filter, spans, mask) sets a `filter` to pass words in either span
 *   filter_lines(filter, words)      a bit for each place of a return address, in 16 words
 *   probe(bucket, key)               a byte offset in the bucket: the key's entry, if any is
 *   expand_roots(out, sp, offsets)   the addresses at SM_INLINE_ROOTS offsets
 */
#include "walk/kernel_look_ahead.h"

/* Looking at frames this large costs more than it saves, in a small table and in a large one. */
#define SPARSE_FOR_SMALL 256
#define SPARSE_FOR_LARGE 1024
#define FEWEST_FRAMES_IN_RUN 16

/* 0 if the address has no entry. It may be one of another zone. */
KERNEL_TARGET SM_INLINE uint64_t find_entry(const sm_table *table, uint64_t pc,
                                            bool next_is_fetched)
{
    uint32_t key = (uint32_t)pc;
    const sm_bucket *home = &table->buckets[sm_table_slot(table->hash, key) / SM_BUCKET_ENTRIES];
    uint64_t entry = likely_entry(home, key);
    if (next_is_fetched && sm_entry_key(entry) != key)
        entry = likely_entry(home + 1, key);
    /* An empty slot has the key 0. */
    return SM_LIKELY(sm_entry_key(entry) == key && entry) ? entry : sm_table_search(table, pc);
}

typedef enum guess {
    FROM_OWN_SLOT,
    FROM_OWN_SMALL_SLOT,
    FROM_WINDOW,
    FROM_LAST_CYCLE,
} guess;

/* Keeps compilers from merging two tests into one longer one. */
#define BREAK_IF(condition)     \
    if (SM_UNLIKELY(condition)) \
        break;                  \
    __asm__ volatile("")

/*
 * Takes frames of one kind, starting with that of `entry`, until one is of another, ends at `bound`
 * or later, or is the `most`th. Returns find_entry() for the frame at which it stopped.
 */
KERNEL_TARGET SM_INLINE uint64_t run(sm_kernel_state *state, uint64_t entry, uint64_t bound,
                                     size_t most, unsigned kind, guess from)
{
    sm_scanner *scanner = state->scanner;
    const _Atomic uint64_t *slots = state->table->buckets->entries;
    const sm_step *steps = state->table->steps;
    sm_table_hash hash = state->table->hash;
    void ***out = scanner->slots + scanner->slot_count;
    sm_passed_frame *passed = state->passed, *passed_end = passed + most;
    ptrdiff_t cycle = -(ptrdiff_t)state->period;
    uint64_t pc_mask = sm_kernel_pc_mask(state);
    uint64_t sp = state->sp, pc_at = state->pc_at, changed = 0;
    uint64_t pc = sm_stack_word(pc_at) & pc_mask;
    uint64_t fp =
        kind & SM_STEP_FRAME_POINTER ? sm_stack_word(scanner->walker.regs.at[SM_FP_COLUMN]) : 0;
    uint64_t found_from_stack = (uintptr_t)state->found + SM_PAGE_BYTES - state->window_end;

    for (;;) {
        const sm_step *step = sm_entry_step(steps, entry);
        uint64_t least_cfa = sp + sm_entry_words(entry) * SM_WORD;
        uint64_t cfa = kind & SM_STEP_DYNAMIC ? sm_cfa_from_frame_pointer(step, fp) : least_cfa;
        uint64_t ra_at = cfa + (uint64_t)((SM_NATIVE_RA_IS_PUSHED ? -1 : step->ra_word) * SM_WORD);
        BREAK_IF(step->zone != pc >> 32);
        BREAK_IF(step->kind != kind);
        BREAK_IF(cfa >= bound);
        BREAK_IF(passed >= passed_end);
        BREAK_IF(kind & SM_STEP_FRAME_POINTER && fp != ra_at - SM_WORD);
        BREAK_IF(kind & SM_STEP_DYNAMIC && (cfa < least_cfa || cfa % SM_WORD));

        /* A fixed number of addresses, of which only some count, leaves nothing to mispredict. */
        size_t count = step->root_count;
        uint64_t origin = kind & SM_STEP_DYNAMIC ? cfa : sp;
        expand_roots(out, origin, step->offsets);
        if (SM_UNLIKELY(count > SM_INLINE_ROOTS)) {
            const int16_t *more = sm_plain_shape_offsets(step->shape, count);
            size_t done = SM_INLINE_ROOTS;
            do {
                expand_roots(out + done, origin, more + done);
                expand_roots(out + done + SM_INLINE_ROOTS, origin, more + done + SM_INLINE_ROOTS);
            } while ((done += 2 * SM_INLINE_ROOTS) < count);
            if (out + count + SM_INLINE_ROOTS * (passed_end - passed) >
                scanner->slots + SM_BATCH_SLOTS)
                passed_end = passed + (scanner->slots + SM_BATCH_SLOTS - out) / SM_MOST_STEP_ROOTS;
        }
        out += count;
        changed |= step->changed_columns;
        *passed++ = (sm_passed_frame){entry, cfa};
        sp = cfa;
        if (!SM_NATIVE_RA_IS_PUSHED)
            pc_at = ra_at;
        if (kind & SM_STEP_FRAME_POINTER)
            fp = sm_stack_word(ra_at - SM_WORD);

        pc = sm_stack_word(ra_at) & pc_mask;
        /* A return address that is not a frame's last word may lie in the page before. */
        if (from == FROM_WINDOW)
            entry = SM_NATIVE_RA_IS_PUSHED ? sm_stack_word(found_from_stack + ra_at)
                                           : *sm_window_place(state->found, ra_at);
        else if (from == FROM_LAST_CYCLE)
            entry = passed[cycle].entry;
        else
            entry = LOAD_ENTRY(&slots[(from == FROM_OWN_SLOT ? sm_table_slot : sm_table_small_slot)(
                hash, (uint32_t)pc)]);
        if (SM_UNLIKELY(sm_entry_key(entry) != (uint32_t)pc)) {
            entry = find_entry(state->table, pc, from == FROM_WINDOW);
            if (from == FROM_LAST_CYCLE) {
                state->period = 0;
                break;
            }
        }
    }

    pc_at = SM_NATIVE_RA_IS_PUSHED ? sp - SM_WORD : pc_at;
    if (kind & SM_STEP_FRAME_POINTER) {
        scanner->walker.regs.at[SM_FP_COLUMN] = pc_at - SM_WORD;
        sm_registers_saved(&scanner->walker.regs, SM_BIT(SM_FP_COLUMN));
    }
    scanner->slot_count = (size_t)(out - scanner->slots);
    state->passed = passed;
    state->changed |= changed;
    state->sp = sp;
    state->pc_at = pc_at;
    return entry;
}

/* A copy of the loop for each case, in which the case is never tested. */
#define DEFINE_RUN(name, from)                                                                    \
    KERNEL_TARGET __attribute__((noinline)) static uint64_t name(                                 \
        sm_kernel_state *state, uint64_t entry, uint64_t bound, size_t most, unsigned kind)       \
    {                                                                                             \
        const unsigned with_fp = SM_STEP_PLAIN | SM_STEP_FRAME_POINTER;                           \
        if (kind == SM_STEP_PLAIN)                                                                \
            return run(state, entry, bound, most, SM_STEP_PLAIN, from);                           \
        return kind == with_fp ? run(state, entry, bound, most, with_fp, from)                    \
                               : run(state, entry, bound, most, with_fp | SM_STEP_DYNAMIC, from); \
    }
DEFINE_RUN(run_by_slot, FROM_OWN_SLOT)
DEFINE_RUN(run_by_small_slot, FROM_OWN_SMALL_SLOT)
DEFINE_RUN(run_by_window, FROM_WINDOW)
DEFINE_RUN(run_by_cycle, FROM_LAST_CYCLE)

/* Takes at least this frame; or returns false, if it is not as plain as its step hoped. */
KERNEL_TARGET SM_INLINE bool take_plain_frames(sm_kernel_state *state, const sm_step *step,
                                               uint64_t *entry)
{
    sm_scanner *scanner = state->scanner;
    uint64_t cfa = state->sp + sm_entry_words(*entry) * SM_WORD;
    if ((step->kind & SM_STEP_FRAME_POINTER && !sm_kernel_check_cfa(state, step, &cfa)) ||
        cfa >= state->limit)
        return false;
    if (scanner->slot_count > SM_BATCH_SLOTS - FEWEST_FRAMES_IN_RUN * SM_INLINE_ROOTS)
        sm_flush_roots(scanner);
    if (state->passed == state->passed_end)
        sm_kernel_start_stretch(state);

    bool is_small = state->table->hash.shift;
    size_t most = sm_min((size_t)(state->passed_end - state->passed),
                         (SM_BATCH_SLOTS - scanner->slot_count) / SM_INLINE_ROOTS);
    if (state->period) {
        *entry = run_by_cycle(state, *entry, state->limit, most, step->kind);
    } else if (state->is_deep &&
               state->mean_frame < (is_small ? SPARSE_FOR_SMALL : SPARSE_FOR_LARGE)) {
        if (cfa > state->window_end)
            open_window(state, cfa - SM_WORD);
        *entry = run_by_window(state, *entry, sm_min(state->limit, state->window_end + 1), most,
                               step->kind);
    } else {
        *entry = (is_small ? run_by_small_slot : run_by_slot)(state, *entry, state->limit, most,
                                                              step->kind);
    }
    return true;
}

/* After a frame that was not plain. Look-ahead serves only to bring the entries into cache. */
KERNEL_TARGET SM_INLINE uint64_t find_caller(sm_kernel_state *state, uint64_t frame_size)
{
    if (++state->unplain_frames > SM_FIRST_STRETCH && state->pc_at >= state->window_end &&
        state->pc_at < state->sp && frame_size < SPARSE_FOR_SMALL)
        open_window(state, state->pc_at);
    return find_entry(state->table, sm_stack_word(state->pc_at) & sm_kernel_pc_mask(state), false);
}

KERNEL_TARGET const sm_step *KERNEL(sm_scanner *scanner)
{
    if (scanner->walker.regs.pc_at % SM_WORD)
        return sm_walker_find_step(&scanner->walker);
    sm_kernel_state state;
    sm_kernel_start(&state, scanner);
    const sm_table *table = state.table;

    /* An entry of 0 is one not yet looked for: foreign frames come in runs. */
    for (uint64_t entry = 0;;) {
        uint64_t pc = sm_stack_word(state.pc_at) & sm_kernel_pc_mask(&state);
        if (!entry && !sm_kernel_ends_at(&state, pc) && sm_kernel_take_foreign(&state, pc))
            continue;
        if (scanner->has_ended)
            return NULL;

        entry = entry ? entry : find_entry(table, pc, false);
        if (entry && sm_entry_step(table->steps, entry)->zone != pc >> 32 &&
            !(entry = sm_table_search(table, pc)) && sm_kernel_ends_at(&state, pc))
            return NULL;
        const sm_step *step = sm_entry_step(table->steps, entry);
        if (step->kind && take_plain_frames(&state, step, &entry))
            continue;
        uint64_t sp = state.sp;
        if (!entry || !sm_kernel_take_by_rule(&state, &step->shape->rule, step->shape)) {
            sm_kernel_hand_over(&state, pc);
            return entry ? step : NULL;
        }
        entry = find_caller(&state, state.sp - sp);
    }
}
