/* Part of kernel_loop.h: looking up a page of the stack at once, so that cache misses overlap. */
#include "walk/kernel_state.h"

#define LINE_WORDS (SM_CACHE_LINE / SM_WORD)
#define WORDS_A_PLACE (SM_NATIVE_RA_STRIDE / SM_WORD)
/* A CPU drops the prefetches of a burst that it has no room for, so each is made again. */
#define SECOND_FETCH_AHEAD 32

/*
 * Look-ahead reads words that are not the program's to read, and makes no use of them. What it
 * inlines must have no addressable local, which gcc's ASan would poison and never clear.
 */
#define READS_ANY_WORD __attribute__((no_sanitize("address", "thread")))
#define LOAD_ENTRY(place) atomic_load_explicit(place, memory_order_acquire)

/* It may race with a writer, and only says which entry to read. Forcing it inline would have it
 * sanitized with its caller. */
KERNEL_TARGET READS_ANY_WORD static inline size_t racy_probe(const sm_bucket *bucket, uint32_t key)
{
    return probe((const char *)bucket, key);
}

KERNEL_TARGET SM_INLINE uint64_t likely_entry(const sm_bucket *bucket, uint32_t key)
{
    return LOAD_ENTRY(&bucket->entries[racy_probe(bucket, key) / SM_WORD]);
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

    const sm_walker *walker = &state->scanner->walker;
    start = sm_max(start, sm_align_up(walker->stack_low, 2 * SM_CACHE_LINE));
    uint64_t end = sm_min(state->window_end, walker->stack_high) & ~(2 * SM_CACHE_LINE - 1);
    if (start >= end)
        return;
    uint64_t *found = sm_window_place(state->found, start);
    size_t word_count = (end - start) / SM_WORD;
    uint64_t tag_checks = sm_suspend_tag_checks(walker->index->has_memory_tags);
    if (state->table->hash.shift)
        look_up_all(state->table, sm_pointer(start), word_count, found);
    else
        look_up_likely(state, sm_pointer(start), word_count, found);
    sm_resume_tag_checks(walker->index->has_memory_tags, tag_checks);
}
