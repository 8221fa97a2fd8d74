/*
 * The *walker* takes one frame at a time, of any kind, for any CPU and any memory. It makes every
 * error that a scan can give.
 *
 * A frame is first identified, which changes nothing and finds its CFA; its roots can then be
 * located; and then the walker advances to its caller.
 */
#ifndef SM_WALK_WALKER_H
#define SM_WALK_WALKER_H

#include "format/pass_output.h"
#include "index/lookup.h"

#include <stackmap/frame.h>

#define SM_UNREADABLE_STACK \
    "cannot read the stack at 0x%" PRIx64 "; it may be damaged, or the core cut off"

#define SM_CLOSED_LIBRARY                                                                        \
    "a frame is where a library was that has been closed; call sm_index_sync after dlclose and " \
    "dlopen"

typedef struct sm_walker {
    sm_index *index;
    uint64_t stack_low, stack_high;
    bool interrupted;             /* A signal stopped the current frame at `regs.pc`. */
    bool takes_any_managed_frame; /* Also one that is not at a safepoint, as a debugger does. */
    bool passes_enter;            /* sm_enter() does not end the stack. */
    sm_found_safepoint found;     /* The current frame's, once it has been looked for. */
    /* Signals and stack switches can lead downwards, and so into a loop. */
    uint64_t descents, landmark_sp, landmark_pc;
    sm_registers regs;
} sm_walker;

typedef struct sm_walk_frame {
    sm_frame_kind kind;
    bool off_safepoint; /* It is taken as a foreign frame, but its function is managed. */
    uint64_t sp;
    sm_layout layout; /* Of a managed frame. */
    sm_exit exit;
    sm_listed_run scope; /* Of a scope's frame. */
} sm_walk_frame;

/* `regs` is the caller's to fill. Any use of the walker must be inside the index's epoch. */
SM_INLINE void sm_walker_init(sm_walker *walker, sm_index *index)
{
    walker->index = index;
    walker->stack_low = 0;
    walker->stack_high = UINT64_MAX;
    walker->interrupted = walker->takes_any_managed_frame = walker->passes_enter = false;
    walker->found.part = NULL;
    walker->descents = walker->landmark_sp = walker->landmark_pc = 0;
}

/* Whether the current frame is at a safepoint. Call it before sm_walker_identify(). */
static inline bool sm_walker_find_safepoint(sm_walker *walker)
{
    walker->found.entry = 0;
    return !walker->interrupted &&
           sm_find_safepoint(&walker->index->registry, (sm_return_address){walker->regs.pc},
                             &walker->found);
}

SM_INLINE bool sm_ends_stack(const sm_index *index, sm_return_address address)
{
    return address.value == index->stack_ends[0] || address.value == index->stack_ends[1];
}

/* The instruction that the current frame is at. */
static inline sm_code_address sm_walker_instruction(const sm_walker *walker)
{
    return walker->interrupted ? (sm_code_address){walker->regs.pc}
                               : sm_call_before((sm_return_address){walker->regs.pc});
}

sm_status sm_walker_identify(sm_walker *walker, sm_walk_frame *frame, sm_error *err);
sm_status sm_walker_advance(sm_walker *walker, const sm_walk_frame *frame, sm_error *err);

/* Puts the current frame's place before the message, and returns `status`. */
sm_status sm_walker_blame(const sm_walker *walker, sm_status status, sm_error *err);

#endif
