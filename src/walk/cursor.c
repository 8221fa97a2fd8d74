/* Moving a cursor, and visiting its frame. */
#include "walk/cursor.h"

#include "base/hash.h"
#include "index/ledger.h"
#include "walk/batch.h"

static void start_stretch(sm_cursor_state *cursor)
{
    const sm_registers *regs = &cursor->scanner.walker.regs;
    cursor->stretch = sm_hash_word(sm_hash_word(0, regs->sp - regs->delta), regs->pc);
    cursor->is_pardoned = false;
}

void sm_cursor_start(sm_cursor_state *cursor, sm_context *place)
{
    sm_walker *walker = &cursor->scanner.walker;
    sm_registers_from_context(&walker->regs, place, walker->index->pc_mask);
    cursor->at_frame = false;
    cursor->mark = NULL;
    start_stretch(cursor);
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
    uint64_t *slot = sm_pointer(walker->regs.pc_at);
    if (sm_relay_owner(sm_see_through_mark(&walker->regs)) == walker->index->owner) {
        cursor->mark = slot;
        start_stretch(cursor);
    }
}

static __attribute__((noinline)) sm_status identify_anew(sm_cursor_state *cursor, sm_error *err)
{
    sm_walker *walker = &cursor->scanner.walker;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&walker->index->registry.epoch));
    walker->found.part = NULL;
    sm_walker_find_safepoint(walker);
    return sm_walker_identify(walker, &cursor->frame, err);
}

sm_status sm_cursor_step(sm_cursor_state *cursor, sm_error *err)
{
    sm_walker *walker = &cursor->scanner.walker;
    bool was_managed = cursor->at_frame && cursor->frame.kind == SM_FRAME_MANAGED;
    if (cursor->at_frame && cursor->frame.kind != SM_FRAME_END) {
        SM_READ_UNTIL_RETURN(sm_epoch_enter(&walker->index->registry.epoch));
        SM_TRY(sm_walker_advance(walker, &cursor->frame, err));
        cursor->mark = NULL;
    }
    cursor->at_frame = cursor->is_visited = false;
    if (sm_is_at_mark(walker))
        pass_mark(cursor);
    if (was_managed && (walker->found.entry = sm_table_find(&walker->found.part->view,
                                                            (sm_return_address){walker->regs.pc})))
        SM_TRY(sm_walker_identify(walker, &cursor->frame, err));
    else
        SM_TRY(identify_anew(cursor, err));
    cursor->at_frame = true;
    return SM_OK;
}

sm_status sm_cursor_skim(sm_cursor *cursor, sm_frame *frame, sm_error *err)
{
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    SM_TRY(sm_cursor_step(state, err));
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
    memset(frame->reserved, 0, sizeof frame->reserved);
    if (frame->kind == SM_FRAME_MANAGED &&
        sm_describe_safepoint(&state->scanner.walker.found, &frame->safepoint))
        return SM_OK;
    frame->safepoint = (sm_safepoint){0};
    if (frame->kind != SM_FRAME_MANAGED)
        return SM_OK;
    state->at_frame = false;
    return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, frame->return_address, SM_CLOSED_LIBRARY);
}

static __attribute__((noinline)) sm_status visit_any_frame(sm_cursor_state *cursor, sm_error *err)
{
    sm_scanner *scanner = &cursor->scanner;
    sm_batch batch;
    sm_batch_init(&batch, scanner);
    sm_status status = sm_batch_take_frame(&batch, &cursor->frame, err);
    sm_batch_flush(&batch);
    if (status == SM_OK && scanner->has_lost_derived)
        status = sm_refuse_full_buffer(scanner, err);
    if (status == SM_OK)
        return SM_OK;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&scanner->walker.index->registry.epoch));
    return sm_walker_blame(&scanner->walker, status, err);
}

sm_status sm_cursor_visit(sm_cursor *cursor, sm_visit_fn *visit, void *data, sm_error *err)
{
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    sm_scanner *scanner = &state->scanner;
    const sm_index *index = scanner->walker.index;
    SM_TRY(sm_cursor_require_frame(state, err));
    if (!visit)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the visitor is null");
    if (state->frame.kind != SM_FRAME_MANAGED || state->is_visited)
        return SM_OK;
    if (SM_UNLIKELY(index->checks_marks) && !state->is_pardoned) {
        sm_ledger_pardon(index->ledger, state->stretch);
        state->is_pardoned = true;
    }
    scanner->visit = visit;
    scanner->data = data;
    SM_TRY(visit_any_frame(state, err));
    state->is_visited = true;
    return SM_OK;
}
