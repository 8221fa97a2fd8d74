/*
 * The general path: one frame at a time, of any kind, for any CPU and any memory.
 *
 * A frame is first identified, which changes nothing and finds its CFA; its roots can then be
 * located; and then the walker advances to its caller.
 */
#ifndef SM_WALK_WALKER_H
#define SM_WALK_WALKER_H

#include "walk/index.h"

#include <stackmap/frame.h>

#define SM_UNREADABLE_STACK \
    "cannot read the stack at 0x%" PRIx64 "; it may be damaged, or the core cut off"

typedef struct sm_walker {
    sm_registers regs;
    sm_index *index;
    const sm_table *table;
    uint64_t generation;
    uint64_t stack_low, stack_high;
    bool interrupted;          /* A signal stopped the current frame at `regs.pc`. */
    bool steps_off_safepoints; /* For a debugger, which moves nothing. */
    /* Signals and stack switches can lead downwards, and so into a loop. */
    uint64_t descents, landmark_sp, landmark_pc;
} sm_walker;

/* How a frame's caller is found. */
typedef enum sm_stepping {
    SM_BY_RULE,
    SM_BY_ROW,    /* Unwind data that does not reduce to a rule. */
    SM_BY_SIGNAL, /* The caller was interrupted. */
    SM_BY_LINK,   /* sm_reenter() names an older context to go on from. */
} sm_stepping;

typedef struct sm_walk_frame {
    sm_frame_kind kind;
    sm_stepping stepping;
    bool off_safepoint; /* It is stepped as a foreign frame, but its function is managed. */
    uint64_t sp;
    uint64_t cfa;
    const sm_shape *shape; /* Of a managed frame. */
    union {
        sm_rule foreign_rule;
        sm_registers caller; /* Unless it is stepped by rule. */
    };
} sm_walk_frame;

/* `regs` is the caller's to fill. */
SM_INLINE void sm_walker_init(sm_walker *walker, sm_index *index)
{
    walker->index = index;
    walker->stack_low = 0;
    walker->stack_high = UINT64_MAX;
    walker->interrupted = walker->steps_off_safepoints = false;
    walker->descents = walker->landmark_sp = walker->landmark_pc = 0;
}

/* Brackets any use of the index. End it with sm_epoch_leave(). */
SM_INLINE sm_epoch_reader sm_walker_enter(sm_walker *walker)
{
    sm_registry *registry = &walker->index->registry;
    sm_epoch_reader reading = sm_epoch_enter(&registry->epoch);
    walker->generation = atomic_load(&registry->generation);
    walker->table = atomic_load(&registry->table);
    return reading;
}

static inline const sm_step *sm_walker_find_step(const sm_walker *walker)
{
    return walker->interrupted ? NULL : sm_table_find(walker->table, walker->regs.pc);
}

static inline const sm_rule *sm_frame_rule(const sm_walk_frame *frame)
{
    return frame->shape ? &frame->shape->rule : &frame->foreign_rule;
}

/* The address whose unwind row applies: a return address can lie past its function. */
static inline uint64_t sm_walker_row_address(const sm_walker *walker)
{
    return walker->regs.pc - !walker->interrupted;
}

/* `step` is what sm_walker_find_step() gives. */
sm_status sm_walker_identify(sm_walker *walker, const sm_step *step, sm_walk_frame *frame,
                             sm_error *err);
sm_status sm_walker_advance(sm_walker *walker, const sm_walk_frame *frame, sm_error *err);

/* Fails unless the `read` columns have values, and the `write` ones have a sure place too. */
sm_status sm_walker_require(const sm_walker *walker, uint64_t read, uint64_t write, sm_error *err);

/* The slot, saved register or object that a location names. Its register must be known. */
SM_INLINE uint64_t sm_walker_locate(const sm_walker *walker, uint64_t sp, sm_location location)
{
    const sm_registers *regs = &walker->regs;
    unsigned column = sm_arch_known_column(regs->arch, location.reg);
    if (location.kind == SM_LOCATION_REGISTER)
        return regs->at[column];
    uint64_t base = sp;
    if (column != regs->arch->sp_column)
        sm_registers_get(regs, (int)column, &base);
    return base + (uint64_t)location.value;
}

/* Puts the current frame's place before the message, and returns `status`. */
sm_status sm_walker_blame(const sm_walker *walker, sm_status status, sm_error *err);

/* foreign.c: fills all of `frame` but its CFA, if it is stepped by rule. */
sm_status sm_identify_foreign(sm_walker *walker, sm_walk_frame *frame, sm_error *err);

/* irregular.c: these fill the frame's `caller`, `cfa` and `stepping`. */
sm_status sm_step_by_row(const sm_walker *walker, sm_cfi *cfi, sm_walk_frame *frame, sm_error *err);
bool sm_step_bare_signal_frame(const sm_walker *walker, sm_walk_frame *frame);

#endif
