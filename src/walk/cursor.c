/* Moving a cursor, and visiting its frame. */
#include "walk/cursor.h"

#include "walk/audit.h"
#include "walk/batch.h"
#include "walk/step.h"

void sm_cursor_start(sm_cursor_state *cursor, sm_context *place)
{
    sm_walker *walker = &cursor->scanner.walker;
    sm_registers_from_context(&walker->regs, place, walker->index->pc_mask);
    cursor->at_frame = false;
    cursor->mark = NULL;
    cursor->start = place;
    cursor->is_hidden = cursor->scanner.watches_roots = sm_is_idle(place);
}

void sm_cursor_init(sm_cursor *cursor, sm_index *index, sm_context *context)
{
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    sm_scanner_init(&state->scanner, index, NULL, NULL);
    sm_cursor_start(state, context);
}

sm_status sm_cursor_init_with(sm_cursor *cursor, sm_index *index, sm_context *context,
                              const sm_scan_options *options, sm_error *err)
{
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    sm_scan_options ours;
    SM_TRY(sm_read_scan_options(&ours, options, err));
    if (!context)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the context is null; sm_park gives one");
    sm_scanner_init(&state->scanner, index, NULL, NULL);
    sm_scanner_apply(&state->scanner, &ours, NULL);
    SM_TRY(sm_scanner_check_start(&state->scanner, context, err));
    sm_cursor_start(state, sm_scanner_place(&state->scanner, context));
    return SM_OK;
}

static void pass_mark(sm_cursor_state *cursor)
{
    sm_walker *walker = &cursor->scanner.walker;
    cursor->mark = sm_pointer(walker->regs.pc_at);
    cursor->is_mark_own =
        sm_relay_owner(sm_see_through_mark(&walker->regs)) == walker->index->owner;
    cursor->scanner.watches_roots |= cursor->is_mark_own;
    cursor->is_hidden = true;
}

sm_status sm_unmark(const sm_walker *like, sm_context *place, uint64_t last_sp, bool of_any_index,
                    sm_error *err)
{
    sm_cursor_state cursor;
    sm_walker *walker = &cursor.scanner.walker;
    sm_scanner_init(&cursor.scanner, like->index, NULL, NULL);
    walker->stack_low = like->stack_low;
    walker->stack_high = like->stack_high;
    sm_wake(place);
    sm_cursor_start(&cursor, place);
    do {
        SM_TRY(sm_cursor_step(&cursor, err));
        if (cursor.mark && (cursor.is_mark_own || of_any_index))
            sm_take_out_mark(&walker->regs, cursor.mark, like->index->pc_mask, &like->index->owner);
    } while (cursor.frame.kind != SM_FRAME_END && walker->regs.sp != last_sp);
    return SM_OK;
}

/* This walk has come so far once, and so cannot fail. */
void sm_cursor_expose(sm_cursor_state *cursor, bool to_any_index)
{
    sm_scanner *scanner = &cursor->scanner;
    if (cursor->is_hidden)
        sm_unmark(&scanner->walker, cursor->start, scanner->walker.regs.sp, to_any_index, NULL);
    cursor->is_hidden &= !to_any_index;
    scanner->watches_roots = scanner->has_changed_roots = false;
}

/* The walker's way, for any frame. */
static __attribute__((noinline)) sm_status step_slowly(sm_cursor_state *cursor, sm_error *err)
{
    sm_walker *walker = &cursor->scanner.walker;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&walker->index->registry.epoch));
    if (cursor->at_frame && cursor->frame.kind != SM_FRAME_END) {
        SM_TRY(sm_walker_advance(walker, &cursor->frame, err));
        cursor->mark = NULL;
    }
    cursor->at_frame = cursor->is_described = false;
    if (sm_is_at_mark(walker))
        pass_mark(cursor);
    walker->found.part = NULL;
    sm_walker_find_safepoint(walker);
    SM_TRY(sm_walker_identify(walker, &cursor->frame, err));
    cursor->at_frame = true;
    return SM_OK;
}

/* Scans' cache is quicker than a search of the bucket. */
SM_INLINE sm_entry find_entry(const sm_part *part, uint64_t key)
{
    const sm_scan_table *table = part->for_scans;
    sm_entry cached =
        table && table->cache ? sm_load_entry(sm_cache_slot(table, (uint32_t)key)) : 0;
    return sm_entry_key(cached) == key && sm_entry_kind_of(cached) != SM_GENERAL
               ? cached
               : sm_table_find_key(&part->view, key);
}

/* It needs no epoch, since the frame that was just left keeps its table in the index. */
SM_INLINE bool enter_frame_of_same_table(sm_cursor_state *cursor)
{
    sm_walker *walker = &cursor->scanner.walker;
    sm_walk_frame *frame = &cursor->frame;
    const sm_table_view *view = &walker->found.part->view;
    uint64_t key = walker->regs.pc - view->base;
    if (key != sm_entry_key(walker->found.entry)) {
        if (!(walker->found.entry = find_entry(walker->found.part, key)))
            return false;
        cursor->is_described = false;
        sm_layout_read(&frame->layout, SM_NATIVE_ARCH, view, walker->found.entry);
    }
    if (!sm_find_cfa(&walker->regs, &frame->layout.call->rule, sm_layout_cfa_offset(&frame->layout),
                     &frame->exit.cfa))
        return false;
    frame->sp = sm_managed_sp(&walker->regs, &frame->layout, frame->exit.cfa);
    return sm_judge_cfa(walker, frame->exit.cfa, SM_COPY_REACH, true) == SM_CFA_IS_SOUND;
}

SM_INLINE sm_status step(sm_cursor_state *cursor, sm_error *err)
{
    cursor->is_visited = false;
    const sm_walk_frame *frame = &cursor->frame;
    if (cursor->at_frame && frame->kind == SM_FRAME_MANAGED &&
        sm_step(&cursor->scanner.walker, &frame->layout.call->rule, frame->exit.cfa)) {
        cursor->mark = NULL;
        cursor->at_frame = enter_frame_of_same_table(cursor);
        if (SM_LIKELY(cursor->at_frame))
            return SM_OK;
    }
    return step_slowly(cursor, err);
}

sm_status sm_cursor_step(sm_cursor_state *cursor, sm_error *err)
{
    return step(cursor, err);
}

sm_status sm_cursor_skim(sm_cursor *cursor, sm_frame *frame, sm_error *err)
{
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    SM_TRY(step(state, err));
    frame->kind = state->frame.kind;
    frame->interrupted = state->scanner.walker.interrupted;
    frame->return_address = (uintptr_t)state->scanner.walker.regs.pc;
    frame->sp = (uintptr_t)state->frame.sp;
    frame->cfa = (uintptr_t)state->frame.exit.cfa;
    return SM_OK;
}

sm_status sm_cursor_next(sm_cursor *cursor, sm_frame *frame, sm_error *err)
{
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    SM_TRY(sm_cursor_skim(cursor, frame, err));
    if (frame->kind != SM_FRAME_MANAGED) {
        frame->safepoint = (sm_safepoint){0};
        return SM_OK;
    }
    if (!state->is_described &&
        !sm_describe_safepoint(&state->scanner.walker.found, &state->safepoint)) {
        state->at_frame = false;
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, frame->return_address, SM_CLOSED_LIBRARY);
    }
    state->is_described = true;
    frame->safepoint = state->safepoint;
    return SM_OK;
}

static __attribute__((noinline)) sm_status visit_any_frame(sm_cursor_state *cursor, sm_error *err)
{
    sm_scanner *scanner = &cursor->scanner;
    sm_batch batch;
    sm_batch_init(&batch, scanner);
    sm_status status = sm_batch_take_frame(&batch, &cursor->frame, err);
    sm_batch_flush(&batch);
    if (scanner->has_changed_roots)
        sm_cursor_expose(cursor, false);
    if (status == SM_OK && scanner->has_lost_derived)
        status = sm_refuse_full_buffer(scanner, err);
    if (status == SM_OK)
        return SM_OK;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&scanner->walker.index->registry.epoch));
    return sm_walker_blame(&scanner->walker, status, err);
}

/* For a frame whose roots are all bases in its own slots. False for any other. */
SM_INLINE bool visit_plain_frame(const sm_walk_frame *frame, sm_visit_fn *visit, void *data)
{
    const sm_layout *layout = &frame->layout;
    if (layout->general || layout->derived_count | layout->root_columns)
        return false;
    void **slots[SM_MOST_PACKED_SLOTS];
    void **origin = sm_pointer((layout->address_columns
                                    ? frame->exit.cfa - (uint64_t)layout->call->rule.cfa_offset
                                    : frame->sp) +
                               (uint64_t)layout->slot_offset);
    uint64_t mask = layout->mask;
    for (size_t i = 0; i < layout->base_count; i++)
        slots[i] = origin + (layout->packed ? layout->packed->places[i] : sm_pop_bit(&mask));
    if (layout->base_count)
        visit(slots, layout->base_count, data);
    return true;
}

sm_status sm_cursor_visit(sm_cursor *cursor, sm_visit_fn *visit, void *data, sm_error *err)
{
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    sm_scanner *scanner = &state->scanner;
    sm_index *index = scanner->walker.index;
    SM_TRY(sm_cursor_require_frame(state, err));
    if (!visit)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the visitor is null");
    if (SM_UNLIKELY(index->lacks_map))
        return sm_index_explain_no_map(index, err);
    if (state->frame.kind == SM_FRAME_SCOPE && !state->is_visited) {
        state->is_visited = true;
        sm_visit_run(state->frame.scope, visit, data);
    }
    if (state->frame.kind != SM_FRAME_MANAGED || state->is_visited)
        return SM_OK;
    if (SM_UNLIKELY(index->is_audited))
        SM_TRY(sm_audit_expect_change(state, err));
    scanner->visit = visit;
    scanner->data = data;
    if (scanner->watches_roots || !visit_plain_frame(&state->frame, visit, data))
        SM_TRY(visit_any_frame(state, err));
    state->is_visited = true;
    return SM_OK;
}
