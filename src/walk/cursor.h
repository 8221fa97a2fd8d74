/*
 * What an sm_cursor holds. The library's other whole-stack walks use it too.
 *
 * It is in no epoch between calls: the layout of the frame at which it stands belongs to a module
 * that cannot be removed.
 */
#ifndef SM_WALK_CURSOR_H
#define SM_WALK_CURSOR_H

#include "walk/scanner.h"

typedef struct __attribute__((may_alias)) sm_cursor_state {
    sm_scanner scanner;
    bool at_frame;     /* `frame` is the walker's current one. */
    bool is_visited;   /* By sm_cursor_visit(). */
    bool is_described; /* `safepoint` is the frame's, as it stays through a recursion. */
    bool is_mark_own;  /* This index left `mark`. */
    bool is_hidden;    /* A mark of any index hides the frame, or the stack is idle. */
    uint64_t *mark;    /* Where a mark stands for the frame's return address, or NULL. */
    sm_context *start;
    sm_safepoint safepoint;
    sm_walk_frame frame; /* A managed one's exit has only its CFA. */
} sm_cursor_state;

_Static_assert(sizeof(sm_cursor_state) <= sizeof(sm_cursor), "sm_cursor is too small");

/* `scanner` is ready, and `place` is where the context is now. */
void sm_cursor_start(sm_cursor_state *cursor, sm_context *place);

sm_status sm_cursor_step(sm_cursor_state *cursor, sm_error *err);

/*
 * Wakes the stack whose context is at `place`, and takes out its marks as far as the frame whose
 * stack pointer is `last_sp`. It walks as `like` would, and fails as that would.
 */
sm_status sm_unmark(const sm_walker *like, sm_context *place, uint64_t last_sp, bool of_any_index,
                    sm_error *err);

/* For a frame that is about to change, or has. */
void sm_cursor_expose(sm_cursor_state *cursor, bool to_any_index);

static inline sm_status sm_cursor_require_frame(const sm_cursor_state *cursor, sm_error *err)
{
    if (!cursor->at_frame || cursor->frame.kind == SM_FRAME_END)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the cursor is not at a frame");
    return SM_OK;
}

#endif
