#include "walk/audit.h"

#include "base/hash.h"
#include "marks/ledger.h"
#include "os/memory.h"
#include "walk/places.h"
#include "walk/stubs.h"

/* marks/ledger.h defines these terms. */
typedef struct segment {
    uint64_t label, digest;
    uint64_t first_pc;
    bool is_skipped;
} segment;

typedef struct audit {
    const sm_scanner *scan;
    sm_cursor_state cursor;
    segment current;
    bool is_beyond_stop;
} audit;

static sm_status report(sm_index *index, uint64_t pc, const char *message, sm_error *err)
{
    sm_walker frame = {.index = index, .regs.pc = pc};
    sm_error_set(err, SM_ERR_VERIFY, 0, "verify: %s", message);
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    return sm_walker_blame(&frame, SM_ERR_VERIFY, err);
}

static uint64_t label_of_frame(const sm_registers *regs)
{
    return sm_hash_word(sm_hash_word(1, regs->sp - regs->delta), regs->pc);
}

static segment segment_from(const sm_registers *regs, bool is_skipped)
{
    return (segment){sm_hash_word(label_of_frame(regs), 0), 0, regs->pc, is_skipped};
}

static sm_status settle_segment(const audit *self, sm_error *err)
{
    const sm_scanner *scan = self->scan;
    const segment *done = &self->current;
    sm_index *index = scan->walker.index;
    if (done->is_skipped && !sm_ledger_accepts(index->ledger, done->label, done->digest))
        return report(index, done->first_pc,
                      "the scan skipped this frame and the older ones, but a root in one has "
                      "changed since it was visited; after writing to a frame, call "
                      "sm_stack_unmark or sm_fiber_unmark",
                      err);
    /* A scan without a visitor must not hide a change from the next one that skips it. */
    if (!index->has_left_marks || (!done->is_skipped && !scan->visit))
        return SM_OK;
    SM_TRY(sm_ledger_record(index->ledger, done->label, done->digest, err));
    if (!done->is_skipped && scan->deferred)
        sm_ledger_pardon(index->ledger, done->label);
    return SM_OK;
}

/* Copies of stacks run at the same addresses, so the ledger cannot tell their frames apart. */
static sm_status settle_frame(const audit *self, uint64_t digest, sm_error *err)
{
    const sm_scanner *scan = self->scan;
    const sm_registers *regs = &self->cursor.scanner.walker.regs;
    sm_index *index = scan->walker.index;
    if (!scan->visit || !self->is_beyond_stop)
        return !scan->visit || self->current.is_skipped
                   ? SM_OK
                   : sm_ledger_note_frame(index->ledger, label_of_frame(regs),
                                          scan->deferred ? SM_ANY_DIGEST : digest, err);
    if (regs->delta || sm_ledger_has_frame(index->ledger, label_of_frame(regs), digest))
        return SM_OK;
    return report(index, regs->pc,
                  "this frame lies beyond stop_at, and no scan has visited it as it is now; if the "
                  "stack can return past that address, use marks",
                  err);
}

static sm_status check_roots(audit *self, sm_error *err)
{
    const sm_scanner *scan = self->scan;
    const sm_registers *regs = &self->cursor.scanner.walker.regs;
    const sm_layout *layout = &self->cursor.frame.layout;
    if (!layout->base_count ||
        sm_require_registers(regs, layout->address_columns, layout->root_columns, NULL) != SM_OK)
        return SM_OK;
    uint64_t digest = 0;
    for (size_t i = 0; i < (size_t)layout->base_count + layout->derived_count; i++) {
        sm_location root = sm_layout_location(layout, i);
        void *const *slot = sm_pointer(sm_place_of(regs, self->cursor.frame.sp, root));
        digest = sm_hash_bytes(digest, slot, root.size);
        if (self->current.is_skipped && scan->stays_young && i < layout->base_count &&
            root.size == SM_WORD && *slot && scan->stays_young(*slot, scan->data))
            return report(scan->walker.index, regs->pc,
                          "the scan skipped this frame, but stays_young is true of one of its "
                          "roots; when old objects become young, call sm_stack_unmark or "
                          "sm_fiber_unmark",
                          err);
    }
    self->current.digest = sm_hash_word(self->current.digest, digest);
    return settle_frame(self, digest, err);
}

static bool read_if_readable(uint64_t address, void *out, size_t size, void *unused)
{
    (void)unused;
    bool is_readable = sm_is_readable(address) && sm_is_readable(address + size - 1);
    if (is_readable)
        memcpy(out, sm_pointer(address), size);
    return is_readable;
}

/*
 * What lies beyond need not be a stack at all. Frames beyond sm_park() have a context, and so may
 * be scanned by another call.
 */
static sm_status look_beyond_enter(audit *self, sm_error *err)
{
    static const sm_memory careful = {read_if_readable, NULL};
    sm_cursor_state *cursor = &self->cursor;
    sm_walker *walker = &cursor->scanner.walker;
    if (walker->regs.pc != (uintptr_t)sm_enter_return || walker->regs.delta)
        return SM_OK;
    walker->passes_enter = true;
    walker->regs.memory = &careful;
    while (sm_cursor_step(cursor, NULL) == SM_OK && cursor->frame.kind != SM_FRAME_END &&
           walker->regs.pc != (uintptr_t)sm_park_return) {
        if (cursor->frame.kind == SM_FRAME_MANAGED)
            return report(walker->index, walker->regs.pc,
                          "this managed frame is older than a call of sm_enter, so no scan visits "
                          "it; call managed code directly, or through sm_reenter",
                          err);
    }
    return SM_OK;
}

sm_status sm_audit(const sm_scanner *scan, sm_context *place, sm_error *err)
{
    audit self = {.scan = scan};
    sm_cursor_state *cursor = &self.cursor;
    sm_walker *walker = &cursor->scanner.walker;
    sm_scanner_init(&cursor->scanner, scan->walker.index, NULL, NULL);
    walker->stack_low = scan->walker.stack_low;
    walker->stack_high = scan->walker.stack_high;
    sm_cursor_start(cursor, place);
    self.current = segment_from(&walker->regs, walker->regs.sp == scan->skipped_at_mark);
    for (;;) {
        sm_status status = sm_cursor_step(cursor, err);
        /* What lies beyond `stop_at` need not be a stack that can be walked. */
        if (status != SM_OK)
            return scan->stop_at == UINT64_MAX ? status : SM_OK;
        self.is_beyond_stop |= walker->regs.sp == scan->skipped_at_stop;
        if (cursor->mark && cursor->is_mark_own) {
            SM_TRY(settle_segment(&self, err));
            self.current = segment_from(
                &walker->regs, self.current.is_skipped || walker->regs.sp == scan->skipped_at_mark);
        }
        if (cursor->frame.kind == SM_FRAME_END)
            break;
        if (cursor->frame.kind == SM_FRAME_MANAGED)
            SM_TRY(check_roots(&self, err));
    }
    SM_TRY(settle_segment(&self, err));
    return self.is_beyond_stop ? SM_OK : look_beyond_enter(&self, err);
}

sm_status sm_audit_idle(sm_index *index, sm_context *place, sm_stays_young_fn *stays_young,
                        void *data, sm_error *err)
{
    sm_scanner scan;
    sm_scanner_init(&scan, index, NULL, data);
    scan.stays_young = stays_young;
    scan.skipped_at_mark = (uintptr_t)(place + 1);
    scan.skipped_at_stop = 0;
    return sm_audit(&scan, place, err);
}

sm_status sm_audit_expect_change(const sm_cursor_state *cursor, sm_error *err)
{
    const sm_walker *walker = &cursor->scanner.walker;
    return sm_ledger_note_frame(walker->index->ledger, label_of_frame(&walker->regs), SM_ANY_DIGEST,
                                err);
}
