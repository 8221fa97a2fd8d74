/* The state of one scan, of one stack or several. It lives on the scanning thread's stack. */
#ifndef SM_WALK_SCANNER_H
#define SM_WALK_SCANNER_H

#include "walk/walker.h"

/* Fibers' stacks are each on a page of their own, and cold, so they are fetched in advance. */
#define SM_STACKS_AHEAD 4
#define SM_STACK_LINES_AHEAD 10

typedef struct sm_scanner {
    sm_visit_fn *visit;
    void *data;
    sm_derived_buffer *deferred;
    uint64_t stop_at; /* UINT64_MAX for none. */
    bool has_bounds;
    bool is_done;
    bool has_lost_derived; /* A scan inside the visitor took their room in `deferred`. */

    sm_context *const *contexts, *const *contexts_end; /* Those not yet begun. */
    sm_context *own_context;                           /* It stands for a null one. */

    /* An older frame's derived pointer may need the value that a claimed register had at first. */
    uint64_t remembered; /* The columns of `first_value` that hold one. */
    sm_walker walker;
    uint64_t first_value[SM_NATIVE_ROOT_COLUMNS];
} sm_scanner;

/* Moves the walker to the top of the next stack. If there is none, sets `is_done`. */
SM_INLINE void sm_scanner_next_stack(sm_scanner *scanner)
{
    sm_walker *walker = &scanner->walker;
    do {
        scanner->is_done = scanner->contexts == scanner->contexts_end;
        if (scanner->is_done)
            return;
        if (scanner->contexts_end - scanner->contexts > SM_STACKS_AHEAD) {
            uintptr_t later = (uintptr_t)scanner->contexts[SM_STACKS_AHEAD];
#pragma GCC unroll 16
            for (size_t line = 0; line < SM_STACK_LINES_AHEAD; line++)
                __builtin_prefetch(sm_pointer(later + line * SM_CACHE_LINE));
        }
        sm_context *context = *scanner->contexts++;
        context = context ? context : scanner->own_context;
        if (!context)
            __builtin_unreachable(); /* A list with a null in it comes with `own_context`. */
        sm_registers_from_context(&walker->regs, context, walker->index->pc_mask);
    } while (walker->regs.sp == scanner->stop_at);
    walker->interrupted = false;
    walker->descents = walker->landmark_sp = 0;
}

#endif
