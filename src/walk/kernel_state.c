#include "walk/kernel_state.h"

#define LONGEST_STRETCH_BYTES 49152

void sm_kernel_settle(sm_kernel_state *state, uint64_t columns)
{
    sm_registers *regs = &state->scanner->walker.regs;
    uint64_t left = state->changed & columns;
    state->changed ^= left;
    sm_registers_saved(regs, left);
    for (const sm_passed_frame *frame = state->passed; left;) {
        const sm_step *step = sm_entry_step(state->table->steps, (--frame)->entry);
        uint64_t here = step->changed_columns & left;
        left ^= here;
        while (here) {
            const sm_rule *rule = &step->shape->rule;
            unsigned column = sm_pop_bit(&here);
            regs->at[column] = frame->cfa + (uint64_t)rule->saved_at[column];
            regs->known &= ~(rule->lost & SM_BIT(column));
        }
    }
}

/* The shortest with which the last frames repeat, twice over if it is short. */
static size_t find_period(const sm_passed_frame *end)
{
    for (ptrdiff_t period = 1; period <= SM_LONGEST_PERIOD; period++) {
        ptrdiff_t matched = 0;
        while (matched < SM_LONGEST_PERIOD &&
               end[-1 - matched].entry == end[-1 - matched - period].entry)
            matched++;
        if (matched == SM_LONGEST_PERIOD)
            return (size_t)period;
    }
    return 0;
}

/* Settling now would fetch shapes that, as a rule, no frame will ask about. */
static void keep_frames(sm_kernel_state *state)
{
    sm_passed_frame savers[SM_NATIVE_PRESERVED];
    size_t count = 0;
    const sm_passed_frame *frame = state->passed;
    for (uint64_t left = state->changed; left;) {
        savers[count] = *--frame;
        uint64_t here = sm_entry_step(state->table->steps, frame->entry)->changed_columns & left;
        count += here != 0;
        left ^= here;
    }
    sm_passed_frame *last = state->frames + SM_NATIVE_PRESERVED;
    memcpy(last, state->passed - SM_LONGEST_PERIOD, SM_LONGEST_PERIOD * sizeof *last);
    for (size_t i = 0; i < count; i++)
        *--last = savers[i];
}

void sm_kernel_start_stretch(sm_kernel_state *state)
{
    sm_passed_frame *first = state->frames + SM_KEPT_FRAMES;
    size_t length = sm_min(2 * (size_t)(state->passed - first), SM_LONGEST_STRETCH);
    state->period = find_period(state->passed);
    state->mean_frame = (state->sp - state->stretch_start) / (size_t)(state->passed - first);
    state->stretch_start = state->sp;
    /* The visitor should find the slots still in the nearest cache and TLB. */
    if (length * state->mean_frame > LONGEST_STRETCH_BYTES) {
        length = sm_max(LONGEST_STRETCH_BYTES / state->mean_frame, SM_FIRST_STRETCH);
        sm_flush_roots(state->scanner);
    }
    state->is_deep = true;
    state->scanner->stretches++;
    keep_frames(state);
    state->passed = first;
    state->passed_end = first + length;
}

SM_INLINE bool take_by_rule(sm_kernel_state *state, const sm_rule *rule, const sm_shape *shape)
{
    sm_registers *regs = &state->scanner->walker.regs;
    bool from_sp = rule->cfa_column >= SM_NATIVE_PRESERVED;
    uint64_t needed = (from_sp ? 0 : SM_BIT(rule->cfa_column)) |
                      (shape ? shape->address_columns | shape->root_columns : 0);
    if ((from_sp && rule->cfa_column != SM_NATIVE_ARCH->sp_column) ||
        !sm_kernel_can_read(state, needed))
        return false;
    uint64_t cfa = (from_sp ? state->sp : sm_stack_word(regs->at[rule->cfa_column])) +
                   (uint64_t)rule->cfa_offset;
    uint64_t pc_at = cfa + (uint64_t)rule->ra_offset;
    if ((cfa | pc_at) % SM_WORD || cfa <= state->sp || cfa >= state->limit)
        return false;
    if (shape &&
        sm_take_roots(state->scanner, shape,
                      shape->sp_from_cfa ? cfa - shape->frame_size : state->sp, NULL) != SM_OK)
        return false;

    sm_rule_apply(rule, cfa, regs);
    state->changed &= ~(uint64_t)(rule->saved | rule->lost);
    state->sp = cfa;
    state->pc_at = pc_at;
    return true;
}

bool sm_kernel_take_by_rule(sm_kernel_state *state, const sm_rule *rule, const sm_shape *shape)
{
    return take_by_rule(state, rule, shape);
}

bool sm_kernel_take_foreign(sm_kernel_state *state, uint64_t pc)
{
    sm_walker *walker = &state->scanner->walker;
    sm_rule rule;
    if (walker->index->registry.options.vet_foreign ||
        !sm_rule_cache_get(&walker->index->cache, SM_NATIVE_PRESERVED, walker->generation, pc,
                           &rule))
        return false;
    state->scanner->has_ended = rule.ends_stack;
    return !rule.ends_stack && take_by_rule(state, &rule, NULL);
}

void sm_kernel_hand_over(sm_kernel_state *state, uint64_t pc)
{
    sm_registers *regs = &state->scanner->walker.regs;
    sm_kernel_settle(state, UINT64_MAX);
    regs->sp = state->sp;
    regs->pc = pc;
    regs->pc_at = state->pc_at;
}
