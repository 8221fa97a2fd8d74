/* Part of kernel_loop.h: frames with derived pointers, register roots, or roots beyond the mask. */

/* Whether each of these registers has a place that may be rewritten, and is not yet claimed. */
KERNEL_TARGET SM_INLINE bool claim_registers(sm_scanner *scanner, uint64_t columns)
{
    sm_registers *regs = &scanner->walker.regs;
    if (columns & (~regs->known | regs->by_value | regs->doubtful | regs->unwound | regs->claimed))
        return false;
    regs->claimed |= columns;
    scanner->remembered &= ~columns;
    return true;
}

KERNEL_TARGET SM_INLINE void *address_of(const sm_registers *regs, uint64_t origin, unsigned place)
{
    return sm_pointer(SM_UNLIKELY(place >= SM_FIRST_REGISTER_PLACE)
                          ? regs->at[place - SM_FIRST_REGISTER_PLACE]
                          : origin + (uint64_t)place * SM_WORD);
}

/* Takes all of the frame's roots and notes its rule, or does neither and returns false. */
KERNEL_TARGET SM_INLINE bool take_packed_frame(sm_kernel_state *state, sm_position *at,
                                               sm_entry entry, frame *found)
{
    const sm_packed_layout *layout = (const void *)(state->view.layouts + sm_entry_offset(entry));
    const sm_rule *rule = &state->view.rules[layout->rule].rule;
    sm_registers *regs = &state->scanner->walker.regs;
    sm_batch *batch = state->batch;
    if (layout->kind == SM_BY_SP ? !measure_by_sp(state, at, rule, layout->words, found)
                                 : !measure_by_fp(state, at, rule, layout->words, found))
        return false;
    if (SM_UNLIKELY(batch->derived_count + layout->derived_count > batch->derived_room)) {
        CALL_OUT(state, at, sm_kernel_flush(state));
        if (layout->derived_count > batch->derived_room)
            return false;
    }

    /* Frames with register roots come in runs, so their rules are applied at once. */
    bool is_eager = layout->root_columns || layout->rule >= SM_ENTRY_RULES;
    if (is_eager) {
        apply_pending_rules(state, at);
        if (!claim_registers(state->scanner, layout->root_columns))
            return false;
            /* All are listed and only some kept, so that there is no loop to mispredict. */
#pragma GCC unroll 12
        for (size_t i = 0; i < SM_NATIVE_ROOT_COLUMNS; i++)
            at->out[i] = sm_pointer(regs->at[layout->places[i] % 16]);
        at->out += layout->register_count;
    }
    uint64_t origin = found->origin + (uint64_t)layout->first_word * SM_WORD;
    const uint8_t *places = layout->places + layout->register_count;
    list_places(at->out, origin, places, layout->slot_count);
    at->out += layout->slot_count;

    places += layout->slot_count;
    for (size_t i = 0; i < layout->derived_count; i++, places += 2) {
        const uint64_t *base = address_of(regs, origin, places[1]);
        uint64_t *derived = address_of(regs, origin, places[0]);
        batch->derived[batch->derived_count++] =
            (sm_derived){derived, base, *derived - *base, SM_WORD};
    }
    if (is_eager)
        sm_kernel_apply_rule(regs, rule, found->cfa, UINT64_MAX);
    else
        defer_rule(state, at, layout->rule, found->cfa);
    return true;
}
