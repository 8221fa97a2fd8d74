/*
 * The scan kernel, compiled once for each instruction set.
 *
 * A walk is a chain of dependent loads: return address, entry, frame size, next return address.
 * Look-ahead takes the table off that chain. It picks out every word of the coming stretch of stack
 * that points into managed code, and looks them all up at once, so their cache misses overlap. The
 * chain then reads those results. A word that only looks like a return address is never reached,
 * and one that look-ahead missed is looked up on the spot, so nothing depends on a guess.
 *
 * The including file defines KERNEL, the function's name; KERNEL_TARGET, its attributes; and:
 *
 *   filter_init(filter, spans, mask) sets a `filter` to pass words in either span
 *   filter_line(filter, words)       a bit for each of 8 words that passes
 *   clear_line(words)                zeroes 8 words
 *   probe(bucket, key)               a byte offset in the bucket: the key's entry, if any is
 *   expand_roots(out, origin, step)  the addresses of all SM_INLINE_ROOTS of a step's roots
 */
#include "walk/native.h"

/* The least that is mapped along with any address. */
#define PAGE_BYTES 4096
#define LINE_WORDS (SM_CACHE_LINE / SM_WORD)
/* Many stacks are small, and the rest of their page is someone else's. */
#define FIRST_WINDOW_BYTES 1024
/* After a frame this large, filtering costs more than the lookups that it would save. */
#define SPARSE_FRAME_BYTES 512
#define PASSED_FRAMES 128

/*
 * Look-ahead reads words that are not the program's to read, and makes no use of them. What it
 * inlines must have no addressable local, which gcc's ASan would poison and never clear.
 */
#define READS_ANY_WORD __attribute__((no_sanitize("address", "thread")))

/* Notes each word of the window that may be a return address, and starts to fetch its bucket. */
KERNEL_TARGET READS_ANY_WORD static size_t find_candidates(sm_scanner *scanner,
                                                           uint64_t *candidates)
{
    const sm_table *table = scanner->walker.table;
    const sm_bucket *buckets = table->buckets;
    uint32_t bucket_count = table->bucket_count;
    uint64_t spans[2][2];
    for (int i = 0; i < 2; i++) {
        spans[i][0] = atomic_load_explicit(&table->spans[i].start, memory_order_relaxed);
        spans[i][1] =
            sm_max(atomic_load_explicit(&table->spans[i].end, memory_order_relaxed), spans[i][0]);
    }
    filter in_code;
    filter_init(&in_code, spans, scanner->walker.index->pc_mask);

    const uint64_t *words = sm_pointer(scanner->window.start);
    size_t word_count = scanner->window.size / SM_WORD;
    size_t count = 0;
    for (size_t first = 0; first < word_count; first += 64) {
        uint64_t passing = 0;
        size_t length = sm_min(64, word_count - first);
        for (size_t i = 0; i < length; i += LINE_WORDS) {
            passing |= filter_line(&in_code, words + first + i) << i;
            clear_line(scanner->window.found + first + i);
        }
        while (passing) {
            size_t word = first + sm_pop_bit(&passing);
            uint64_t home = sm_table_home(bucket_count, (uint32_t)words[word]);
            __builtin_prefetch(&buckets[home]);
            candidates[count++] = home * sizeof(sm_bucket) << 16 | word;
        }
    }
    return count;
}

/* It has no branch that depends on the table, so the misses of steps overlap too. */
KERNEL_TARGET READS_ANY_WORD __attribute__((noinline)) static void look_ahead(sm_scanner *scanner)
{
    uint64_t candidates[SM_WINDOW_WORDS];
    size_t count = find_candidates(scanner, candidates);

    const char *buckets = (const char *)scanner->walker.table->buckets;
    const sm_step *steps = scanner->walker.table->steps;
    const uint64_t *words = sm_pointer(scanner->window.start);
    for (size_t i = 0; i < count; i++) {
        size_t word = (uint16_t)candidates[i];
        const char *bucket = buckets + (candidates[i] >> 16);
        uint32_t key = (uint32_t)words[word];
        /* The vector probe may race with a writer. It only says which entry to read. */
        uint64_t entry = atomic_load_explicit(
            (const _Atomic uint64_t *)(bucket + probe(bucket, key)), memory_order_acquire);
        uint64_t missed = (uint32_t)entry != key;
        uint32_t offset = (uint32_t)(entry >> 32 & (missed - 1));
        __builtin_prefetch(bucket + missed * sizeof(sm_bucket));
        scanner->window.found[word] =
            (uint64_t)sm_step_at(steps, offset)->frame_size << 32 | offset;
    }
}

KERNEL_TARGET SM_INLINE void open_window(sm_scanner *scanner, uint64_t from)
{
    sm_window *window = &scanner->window;
    uint64_t start = from & ~(uint64_t)(SM_CACHE_LINE - 1);
    uint64_t end = sm_align_up(from + 1, PAGE_BYTES);
    if (scanner->has_bounds)
        end = sm_align_up(sm_max(scanner->walker.stack_high, from + 1), SM_CACHE_LINE);
    window->size = sm_min(end - start, window->size ? sizeof window->found : FIRST_WINDOW_BYTES);
    window->start = start;
    look_ahead(scanner);
}

/* Few frames ask where a callee-saved register is, so the kernel only notes whom it passed. */
typedef struct passed_frame {
    const sm_step *step;
    uint64_t cfa;
} passed_frame;

/* Finds the oldest frame that saved each of the `changed` columns. */
static void settle_registers(sm_registers *regs, const passed_frame *newest, uint64_t changed)
{
    sm_registers_saved(regs, changed);
    for (const passed_frame *frame = newest; changed;) {
        frame--;
        uint64_t here = frame->step->changed_columns & changed;
        changed ^= here;
        while (here) {
            const sm_rule *rule = &frame->step->shape->rule;
            unsigned column = sm_pop_bit(&here);
            regs->at[column] = frame->cfa + (uint64_t)rule->saved_at[column];
            regs->known &= ~(rule->lost & SM_BIT(column));
        }
    }
}

KERNEL_TARGET const sm_step *KERNEL(sm_scanner *scanner)
{
    sm_walker *walker = &scanner->walker;
    sm_registers *regs = &walker->regs;
    const sm_window *window = &scanner->window;
    const sm_step *steps = walker->table->steps;
    uint64_t pc_mask = SM_NATIVE_RA_IS_PUSHED ? UINT64_MAX : walker->index->pc_mask;
    uint64_t sp = regs->sp;
    uint64_t pc_at = regs->pc_at;
    if (pc_at % SM_WORD)
        return sm_walker_find_step(walker);
    /* The general path takes the frame that reaches a bound. */
    uint64_t limit =
        sm_min(walker->stack_high, sp < scanner->stop_at ? scanner->stop_at : UINT64_MAX);

    passed_frame passed[PASSED_FRAMES];
    passed_frame *next_passed = passed;
    uint64_t changed = 0;
    void ***out = scanner->slots + scanner->slot_count;
    uint64_t size = 0;
    uint64_t pc;
    const sm_step *step;
    for (;;) {
        if (SM_UNLIKELY(pc_at - window->start >= window->size) && size < SPARSE_FRAME_BYTES)
            open_window(scanner, pc_at);
        uint64_t in_window = pc_at - window->start;
        uint64_t found = SM_LIKELY(in_window < window->size)
                             ? *(const uint64_t *)((const char *)window->found + in_window)
                             : 0;
        pc = *(const uint64_t *)sm_pointer(pc_at) & pc_mask;
        step = sm_step_at(steps, (uint32_t)found);
        size = found >> 32;
        if (SM_UNLIKELY(!size || step->zone != pc >> 32)) {
            step = sm_table_find(walker->table, pc);
            if (!step || !step->kind)
                break;
            size = step->frame_size;
        }

        uint64_t cfa = sp + size;
        if (SM_UNLIKELY(cfa >= limit))
            break;
        if (SM_UNLIKELY(out >= scanner->slots + SM_BATCH_SLOTS)) {
            scanner->slot_count = (size_t)(out - scanner->slots);
            sm_flush_roots(scanner);
            out = scanner->slots;
        }
        if (SM_UNLIKELY(step->kind != SM_STEP_PLAIN)) {
            uint64_t fp = cfa + (uint64_t)(step->fp_word * SM_WORD);
            if (step->kind & SM_STEP_FRAME_POINTER) {
                if (changed & SM_BIT(SM_FP_COLUMN)) {
                    settle_registers(regs, next_passed, SM_BIT(SM_FP_COLUMN));
                    changed ^= SM_BIT(SM_FP_COLUMN);
                }
                if (!(regs->known & ~regs->by_value & SM_BIT(SM_FP_COLUMN)) ||
                    *(const uint64_t *)sm_pointer(regs->at[SM_FP_COLUMN]) != fp)
                    break;
            }
            if (step->kind & SM_STEP_OUTLINED) {
                scanner->slot_count = (size_t)(out - scanner->slots);
                if (sm_take_roots(scanner, step->shape, sp, NULL) != SM_OK)
                    break;
                out = scanner->slots + scanner->slot_count;
            }
            if (step->kind & SM_STEP_FRAME_POINTER) {
                regs->at[SM_FP_COLUMN] = fp;
                if (SM_UNLIKELY((regs->doubtful | regs->claimed) & SM_BIT(SM_FP_COLUMN)))
                    sm_registers_saved(regs, SM_BIT(SM_FP_COLUMN));
            }
        }

        /* A fixed number of addresses, of which only some count, leaves nothing to mispredict. */
        expand_roots(out, sp + (uint64_t)step->root_origin, step);
        out += step->root_count;

        changed |= step->changed_columns;
        *next_passed++ = (passed_frame){step, cfa};
        if (SM_UNLIKELY(next_passed == passed + PASSED_FRAMES)) {
            settle_registers(regs, next_passed, changed);
            next_passed = passed;
            changed = 0;
        }
        sp = cfa;
        pc_at = cfa + (uint64_t)((SM_NATIVE_RA_IS_PUSHED ? -1 : step->ra_word) * SM_WORD);
    }

    settle_registers(regs, next_passed, changed);
    regs->sp = sp;
    regs->pc = pc;
    regs->pc_at = pc_at;
    scanner->slot_count = (size_t)(out - scanner->slots);
    return step;
}
