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
#include "walk/kernel_state.h"

#define LINE_WORDS (SM_CACHE_LINE / SM_WORD)
#define WORDS_A_PLACE (SM_NATIVE_RA_STRIDE / SM_WORD)
/* Looking at frames this large costs more than it saves, in a small table and in a large one. */
#define SPARSE_FOR_SMALL 256
#define SPARSE_FOR_LARGE 1024
/* A CPU drops the prefetches of a burst that it has no room for, so each is made again. */
#define SECOND_FETCH_AHEAD 32
#define FEWEST_FRAMES_IN_RUN 16

/*
 * Look-ahead reads words that are not the program's to read, and makes no use of them. What it
 * inlines must have no addressable local, which gcc's ASan would poison and never clear.
 */
#define READS_ANY_WORD __attribute__((no_sanitize("address", "thread")))
#define LOAD_ENTRY(place) atomic_load_explicit(place, memory_order_acquire)

/* The vector probe may race with a writer. It only says which entry to read. */
KERNEL_TARGET READS_ANY_WORD SM_INLINE uint64_t likely_entry(const sm_bucket *bucket, uint32_t key)
{
    return LOAD_ENTRY(&bucket->entries[probe((const char *)bucket, key) / SM_WORD]);
}

/* A small table is in cache or soon will be, so a lookup is cheaper than deciding against it. */
KERNEL_TARGET READS_ANY_WORD __attribute__((noinline)) static void
look_up_all(const sm_table *table, const uint64_t *words, size_t word_count, uint64_t *found)
{
    const _Atomic uint64_t *slots = table->buckets->entries;
    sm_table_hash hash = table->hash;
    for (const uint64_t *end = words + word_count; words < end;
         words += 2 * LINE_WORDS, found += 2 * LINE_WORDS) {
#pragma GCC unroll 16
        for (size_t i = WORDS_A_PLACE - 1; i < 2 * LINE_WORDS; i += WORDS_A_PLACE)
            found[i] = LOAD_ENTRY(&slots[sm_table_small_slot(hash, (uint32_t)words[i])]);
    }
}

/* Notes each word that points into managed code, and starts to fetch its bucket. */
KERNEL_TARGET READS_ANY_WORD static size_t find_candidates(const sm_kernel_state *state,
                                                           const uint64_t *words, size_t word_count,
                                                           uint64_t *candidates)
{
    const sm_table *table = state->table;
    const sm_bucket *buckets = table->buckets;
    sm_table_hash hash = table->hash;
    uint64_t spans[2][2];
    for (int i = 0; i < 2; i++) {
        spans[i][0] = atomic_load_explicit(&table->spans[i].start, memory_order_relaxed);
        spans[i][1] =
            sm_max(atomic_load_explicit(&table->spans[i].end, memory_order_relaxed), spans[i][0]);
    }
    filter in_code;
    filter_init(&in_code, spans, state->scanner->walker.index->pc_mask);

    size_t count = 0;
    for (size_t first = 0; first < word_count; first += 64 * WORDS_A_PLACE) {
        uint64_t passing = 0;
        size_t length = sm_min(64 * WORDS_A_PLACE, word_count - first);
        for (size_t i = 0; i < length; i += 2 * LINE_WORDS)
            passing |= filter_lines(&in_code, words + first + i) << i / WORDS_A_PLACE;
        while (passing) {
            size_t word = first + (sm_pop_bit(&passing) + 1) * WORDS_A_PLACE - 1;
            uint64_t bucket = sm_table_slot(hash, (uint32_t)words[word]) / SM_BUCKET_ENTRIES;
            __builtin_prefetch(&buckets[bucket]);
            candidates[count++] = bucket << 16 | word;
        }
    }
    return count;
}

/* It has no branch that depends on the table. */
KERNEL_TARGET READS_ANY_WORD __attribute__((noinline)) static void
look_up_likely(const sm_kernel_state *state, const uint64_t *words, size_t word_count,
               uint64_t *found)
{
    uint64_t candidates[SM_PAGE_WORDS / WORDS_A_PLACE];
    size_t count = find_candidates(state, words, word_count, candidates);
    const sm_bucket *buckets = state->table->buckets;
    const sm_step *steps = state->table->steps;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&buckets[candidates[sm_min(i + SECOND_FETCH_AHEAD, count - 1)] >> 16]);
        size_t place = (uint16_t)candidates[i];
        const sm_bucket *bucket = &buckets[candidates[i] >> 16];
        uint32_t key = (uint32_t)words[place];
        uint64_t entry = found[place] = likely_entry(bucket, key);
        __builtin_prefetch(sm_entry_key(entry) == key ? (const void *)sm_entry_step(steps, entry)
                                                      : bucket + 1);
    }
}

/* memset would be two more pages for a cold scan to wait for. */
KERNEL_TARGET SM_INLINE void clear_window(uint64_t *found)
{
    typedef uint64_t line __attribute__((vector_size(SM_CACHE_LINE), may_alias));
    for (line *at = (line *)found; at < (line *)(found + SM_PAGE_WORDS); at++) {
        *at = (line){0};
        __asm__ volatile("");
    }
}

/* The word at `from` is mapped, and so is the rest of its page. */
KERNEL_TARGET SM_INLINE void open_window(sm_kernel_state *state, uint64_t from)
{
    uint64_t start = from & ~(uint64_t)(2 * SM_CACHE_LINE - 1);
    /* A place that is not written keeps an earlier page's entry, which is as safe a guess. */
    if (!state->window_end)
        clear_window(state->found);
    state->window_end = sm_align_up(from + 1, SM_PAGE_BYTES);
    uint64_t *found = sm_window_place(state->found, start);
    size_t word_count = (state->window_end - start) / SM_WORD;
    if (state->table->hash.shift)
        look_up_all(state->table, sm_pointer(start), word_count, found);
    else
        look_up_likely(state, sm_pointer(start), word_count, found);
}

/* 0 if the address has no entry. It may be one of another zone. */
KERNEL_TARGET SM_INLINE uint64_t find_entry(const sm_table *table, uint64_t pc,
                                            bool next_is_fetched)
{
    uint32_t key = (uint32_t)pc;
    const sm_bucket *home = &table->buckets[sm_table_slot(table->hash, key) / SM_BUCKET_ENTRIES];
    uint64_t entry = likely_entry(home, key);
    if (next_is_fetched && sm_entry_key(entry) != key)
        entry = likely_entry(home + 1, key);
    return SM_LIKELY(sm_entry_key(entry) == key) ? entry : sm_table_search(table, pc);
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
        uint64_t cfa = sp + sm_entry_words(entry) * SM_WORD;
        uint64_t ra_at = cfa + (uint64_t)((SM_NATIVE_RA_IS_PUSHED ? -1 : step->ra_word) * SM_WORD);
        BREAK_IF(step->zone != pc >> 32);
        BREAK_IF(step->kind != kind);
        BREAK_IF(cfa >= bound);
        BREAK_IF(passed >= passed_end);
        BREAK_IF(kind & SM_STEP_FRAME_POINTER && fp != ra_at - SM_WORD);

        /* A fixed number of addresses, of which only some count, leaves nothing to mispredict. */
        size_t count = step->root_count;
        expand_roots(out, sp, step->offsets);
        if (SM_UNLIKELY(count > SM_INLINE_ROOTS)) {
            const int16_t *more = sm_plain_shape_offsets(step->shape, count);
            size_t done = SM_INLINE_ROOTS;
            do {
                expand_roots(out + done, sp, more + done);
                expand_roots(out + done + SM_INLINE_ROOTS, sp, more + done + SM_INLINE_ROOTS);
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
#define DEFINE_RUN(name, from)                                                                   \
    KERNEL_TARGET __attribute__((noinline)) static uint64_t name(                                \
        sm_kernel_state *state, uint64_t entry, uint64_t bound, size_t most, bool has_fp)        \
    {                                                                                            \
        return has_fp                                                                            \
                   ? run(state, entry, bound, most, SM_STEP_PLAIN | SM_STEP_FRAME_POINTER, from) \
                   : run(state, entry, bound, most, SM_STEP_PLAIN, from);                        \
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
    bool has_frame_pointer = step->kind & SM_STEP_FRAME_POINTER;
    if (cfa >= state->limit ||
        (has_frame_pointer && !sm_kernel_has_frame_pointer(state, step, cfa)))
        return false;
    if (scanner->slot_count > SM_BATCH_SLOTS - FEWEST_FRAMES_IN_RUN * SM_INLINE_ROOTS)
        sm_flush_roots(scanner);
    if (state->passed == state->passed_end)
        sm_kernel_start_stretch(state);

    bool is_small = state->table->hash.shift;
    size_t most = sm_min((size_t)(state->passed_end - state->passed),
                         (SM_BATCH_SLOTS - scanner->slot_count) / SM_INLINE_ROOTS);
    if (state->period) {
        *entry = run_by_cycle(state, *entry, state->limit, most, has_frame_pointer);
    } else if (state->is_deep &&
               state->mean_frame < (is_small ? SPARSE_FOR_SMALL : SPARSE_FOR_LARGE)) {
        if (cfa > state->window_end)
            open_window(state, cfa - SM_WORD);
        *entry = run_by_window(state, *entry, sm_min(state->limit, state->window_end + 1), most,
                               has_frame_pointer);
    } else {
        *entry = (is_small ? run_by_small_slot : run_by_slot)(state, *entry, state->limit, most,
                                                              has_frame_pointer);
    }
    return true;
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
        if (!entry || !sm_kernel_take_by_rule(&state, &step->shape->rule, step->shape)) {
            sm_kernel_hand_over(&state, pc);
            return entry ? step : NULL;
        }
        entry = find_entry(table, sm_stack_word(state.pc_at) & sm_kernel_pc_mask(&state), false);
    }
}
