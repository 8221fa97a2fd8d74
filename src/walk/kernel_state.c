#include "walk/kernel_state.h"

#include "base/hash.h"
#include "walk/kernel.h"

/* A real stack has a few safepoints that the cache lacks. One with more is likely all new. */
#define USUAL_MISSES 12
/* Beyond this a stack would only churn the cache, which other threads may be reading. */
#define MOST_CACHED_MISSES 32

#define LOOK_AHEAD_BYTES 2048
#define FEWEST_WORTH_LOOKING 3
#define BYTES_TO_SKIP 16384

/*
 * *Look-ahead* starts to fetch the bucket of each coming stack word that could be a return address,
 * so that the cache misses overlap. It reads words that are not the program's to read, but only in
 * the current page and inside any bounds, and no result depends on them.
 */
static __attribute__((noinline, no_sanitize("address", "thread"))) void
look_ahead(sm_kernel_state *state, uint64_t from)
{
    const sm_walker *walker = &state->scanner->walker;
    const sm_table_view *view = &state->table->view;
    uint64_t first_key = atomic_load_explicit(&state->table->first_key, memory_order_relaxed);
    uint64_t span = atomic_load_explicit(&state->table->last_key, memory_order_relaxed) - first_key;
    uint64_t end = sm_min(sm_align_up(from + 1, SM_SMALLEST_PAGE), from + LOOK_AHEAD_BYTES);
    end = sm_min(end, walker->stack_high & ~(uint64_t)(SM_WORD - 1));
    uint64_t first = view->base + first_key, mask = walker->index->pc_mask;

    /* A word that is no candidate fetches the last one's bucket again, which needs no branch. */
    uint64_t tag_checks = sm_suspend_tag_checks(walker->index->has_memory_tags);
    uint64_t candidate = 0, count = 0;
    for (uint64_t at = from; at < end; at += SM_NATIVE_RA_STRIDE) {
        uint64_t distance = (*(const uint64_t *)sm_pointer(at) & mask) - first;
        candidate = distance <= span ? distance : candidate;
        count += distance <= span;
        __builtin_prefetch(
            &view->slots[sm_table_slot_for(view, (uint32_t)(candidate + first_key))]);
    }
    sm_resume_tag_checks(walker->index->has_memory_tags, tag_checks);
    /* With frames this large, looking costs more than it saves. */
    bool has_few = count < FEWEST_WORTH_LOOKING && end - from == LOOK_AHEAD_BYTES;
    state->looked_until = end + (has_few ? BYTES_TO_SKIP : 0);
}

SM_HOT sm_entry sm_kernel_find_entry(sm_kernel_state *state, uint32_t key)
{
    const sm_scan_table *table = state->table;
    if (sm_is_mark((sm_return_address){state->view.base + key}))
        return key;
    if (++state->misses > USUAL_MISSES) {
        if (table->sparse_shift) {
            state->guesses = table->view.slots;
            state->guess_shift = table->sparse_shift;
        } else if (state->at.pc_at >= state->looked_until) {
            look_ahead(state, state->at.pc_at);
        }
    }
    sm_entry entry = sm_table_find_key(&table->view, key) | key;
    if (table->cache && state->misses <= MOST_CACHED_MISSES)
        atomic_store_explicit(sm_cache_slot(table, key), entry, memory_order_release);
    return entry;
}

SM_HOT void sm_kernel_flush(sm_kernel_state *state)
{
    sm_batch *batch = state->batch;
    batch->slot_count = (size_t)(state->at.out - batch->slots);
    sm_batch_flush(batch);
    state->at.out = batch->slots;
}

void sm_kernel_apply_pending_rules(sm_kernel_state *state)
{
    sm_registers *regs = &state->scanner->walker.regs;
    while (state->at.pending_rules) {
        unsigned number = sm_pop_bit(&state->at.pending_rules);
        const sm_rule *rule = &state->table->view.rules[number].rule;
        uint64_t cfa = state->cfa_by_rule[number], changed = rule->saved | rule->lost, columns = 0;
#pragma GCC unroll 12
        for (unsigned column = 0; column < SM_NATIVE_ROOT_COLUMNS; column++) {
            bool is_oldest = (changed >> column & 1) & (cfa > state->saved_by[column]);
            columns |= (uint64_t)is_oldest << column;
            state->saved_by[column] = is_oldest ? cfa : state->saved_by[column];
        }
        sm_kernel_apply_rule(regs, rule, cfa, columns);
    }
    state->stale_columns = 0;
}

SM_HOT void sm_kernel_update_column(sm_kernel_state *state, unsigned column)
{
    const sm_rule *oldest = NULL;
    uint64_t oldest_cfa = state->saved_by[column];
    for (uint64_t left = state->at.pending_rules; left;) {
        unsigned number = sm_pop_bit(&left);
        const sm_rule *rule = &state->view.rules[number].rule;
        uint64_t cfa =
            state->cfa_by_rule[number] & -(uint64_t)((rule->saved | rule->lost) >> column & 1);
        oldest = cfa > oldest_cfa ? rule : oldest;
        oldest_cfa = sm_max(cfa, oldest_cfa);
    }
    state->saved_by[column] = oldest_cfa;
    state->stale_columns &= ~SM_BIT(column);
    if (oldest)
        sm_kernel_apply_rule(&state->scanner->walker.regs, oldest, oldest_cfa, SM_BIT(column));
}

static bool has_entry(const sm_scan_table *table, sm_return_address address)
{
    uint64_t key = address.value - table->view.base;
    if (key - 1 >= SM_TABLE_SPAN)
        return false;
    sm_entry cached = table->cache ? sm_load_entry(sm_cache_slot(table, (uint32_t)key)) : 0;
    if (cached && sm_entry_key(cached) == key)
        return sm_entry_kind_of(cached) != SM_GENERAL;
    return sm_table_find(&table->view, address);
}

SM_HOT bool sm_kernel_confirm_table(sm_kernel_state *state)
{
    sm_return_address address = {state->scanner->walker.regs.pc};
    state->doubts_table =
        !has_entry(state->table, address) || !sm_witness_holds(state->table->witness);
    return !state->doubts_table;
}

static bool serves(const sm_kernel_state *state, const sm_scan_table *table,
                   sm_return_address address)
{
    return table && table != state->table && has_entry(table, address) &&
           sm_witness_holds(table->witness);
}

/* A stack often goes to and fro between two tables, so the last one is tried before any search. */
static const sm_scan_table *find_other_table(const sm_kernel_state *state)
{
    sm_index *index = state->scanner->walker.index;
    sm_return_address address = {state->scanner->walker.regs.pc};
    if (serves(state, state->last_table, address))
        return state->last_table;
    const sm_scan_table *window = sm_window_at(&index->tables, address);
    if (serves(state, window, address))
        return window;
    const sm_part *part = sm_range_part(
        sm_first_range(&index->registry.loaded, address.value - 1, address.value), address);
    return part && serves(state, part->for_scans, address) ? part->for_scans : NULL;
}

bool sm_kernel_change_table(sm_kernel_state *state)
{
    const sm_scan_table *table = find_other_table(state);
    if (!table)
        return false;
    state->last_table = state->table;

    /* Each table numbers its own rules. */
    if (state->at.pending_rules)
        sm_kernel_apply_pending_rules(state);
    uint64_t bit = SM_BIT(sm_hash_word(0, (uintptr_t)table) >> 58);
    if (table->cache && !(state->fetched_tables & bit))
        sm_prefetch_cache(table->cache);
    state->fetched_tables |= bit;
    sm_kernel_use_table(state, table);
    return true;
}
