#include "walk/audit.h"

#include "base/hash.h"
#include "index/ledger.h"
#include "walk/cursor.h"
#include "walk/places.h"

/* index/ledger.h defines these terms. */
typedef struct stretch {
    uint64_t key, fingerprint;
    uint64_t first_pc;
    bool is_skipped;
} stretch;

static sm_status add_roots(stretch *current, const sm_cursor_state *cursor, sm_error *err)
{
    const sm_registers *regs = &cursor->scanner.walker.regs;
    const sm_layout *layout = &cursor->frame.layout;
    SM_TRY(sm_require_registers(regs, layout->address_columns, layout->root_columns, err));
    for (size_t i = 0; i < (size_t)layout->base_count + layout->derived_count; i++) {
        sm_location root = sm_layout_location(layout, i);
        const void *place = sm_pointer(sm_place_of(regs, cursor->frame.sp, root));
        current->fingerprint = sm_hash_bytes(current->fingerprint, place, root.size);
    }
    return SM_OK;
}

static sm_status settle(const sm_scanner *scan, const stretch *done, sm_error *err)
{
    sm_index *index = scan->walker.index;
    if (done->is_skipped && !sm_ledger_accepts(index->ledger, done->key, done->fingerprint)) {
        sm_walker first = {.index = index, .regs.pc = done->first_pc};
        sm_error_set(
            err, SM_ERR_VERIFY, 0,
            "verify: the scan skipped this frame and the older ones, but a root in one has "
            "changed since it was visited; after writing to a frame, call sm_stack_unmark "
            "or sm_fiber_unmark");
        SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
        return sm_walker_blame(&first, SM_ERR_VERIFY, err);
    }
    /* A scan without a visitor must not hide a change from the next one that skips it. */
    if (!done->is_skipped && !scan->visit)
        return SM_OK;
    SM_TRY(sm_ledger_record(index->ledger, done->key, done->fingerprint, err));
    if (!done->is_skipped && scan->deferred)
        sm_ledger_pardon(index->ledger, done->key);
    return SM_OK;
}

sm_status sm_audit(const sm_scanner *scan, sm_context *place, uint64_t skipped_sp, sm_error *err)
{
    sm_cursor_state cursor;
    const sm_registers *regs = &cursor.scanner.walker.regs;
    cursor.scanner = *scan;
    cursor.scanner.walker.interrupted = false;
    cursor.scanner.walker.descents = cursor.scanner.walker.landmark_sp = 0;
    sm_cursor_start(&cursor, place);
    stretch current = {cursor.stretch, 0, regs->pc, regs->sp == skipped_sp};
    for (;;) {
        sm_status status = sm_cursor_step(&cursor, err);
        if (status == SM_OK && cursor.mark) {
            SM_TRY(settle(scan, &current, err));
            current = (stretch){cursor.stretch, 0, regs->pc,
                                current.is_skipped || regs->sp == skipped_sp};
        }
        if (status == SM_OK && cursor.frame.kind == SM_FRAME_END)
            return settle(scan, &current, err);
        if (status == SM_OK && cursor.frame.kind == SM_FRAME_MANAGED)
            status = add_roots(&current, &cursor, err);
        /* What lies beyond `stop_at` need not be a stack that can be walked. */
        if (status != SM_OK)
            return scan->stop_at == UINT64_MAX ? status : SM_OK;
    }
}

sm_status sm_audit_skipped(sm_index *index, sm_context *place, sm_error *err)
{
    sm_scanner scan;
    sm_scanner_init(&scan, index, NULL, NULL);
    return sm_audit(&scan, place, (uintptr_t)(place + 1), err);
}
