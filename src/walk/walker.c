#include "walk/walker.h"

#include "walk/foreign.h"
#include "walk/places.h"
#include "walk/step.h"

#define LARGEST_SIGNAL_FRAME SM_BIT(17)

sm_status sm_walker_blame(const sm_walker *walker, sm_status status, sm_error *err)
{
    if (!err)
        return status;
    const sm_range *range =
        sm_registry_range_at(&walker->index->registry, sm_walker_instruction(walker));
    if (range)
        sm_module_blame(range->module, walker->regs.pc, err);
    else
        sm_error_prefix(err, "0x%" PRIx64 ": ", walker->regs.pc);
    err->address = walker->regs.pc;
    return status;
}

static sm_status find_cfa(const sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    const sm_rule *rule = &frame->exit.rule;
    if (SM_UNLIKELY(!sm_find_cfa(&walker->regs, rule, rule->cfa_offset, &frame->exit.cfa))) {
        SM_TRY(sm_require_registers(&walker->regs, SM_BIT(rule->cfa_column), 0, err));
        return SM_FAIL(err, SM_ERR_IO, 0, SM_UNREADABLE_STACK, walker->regs.at[rule->cfa_column]);
    }
    if (frame->kind == SM_FRAME_MANAGED)
        frame->sp = sm_managed_sp(&walker->regs, &frame->layout, frame->exit.cfa);
    return SM_OK;
}

static sm_status refuse_other_stack(sm_error *err)
{
    return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                   "this frame of a copied stack leads to another stack, which was not copied with "
                   "it; start each stack that is copied with sm_enter");
}

static sm_status check_extent(const sm_walker *walker, const sm_walk_frame *frame, uint64_t reach,
                              sm_error *err)
{
    uint64_t cfa = frame->exit.cfa;
    switch (sm_judge_cfa(walker, cfa, reach, frame->kind == SM_FRAME_MANAGED)) {
    case SM_CFA_IS_SOUND:
        return SM_OK;
    case SM_CFA_LEAVES_COPY:
        return refuse_other_stack(err);
    case SM_CFA_IS_OUT_OF_BOUNDS:
        return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                       "this frame reaches 0x%" PRIx64 ", outside the bounds given for the stack",
                       cfa);
    default:
        return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                       "the frame at 0x%" PRIx64 " leads to 0x%" PRIx64
                       ", so the stack is damaged, or its unwind data is wrong",
                       walker->regs.sp, cfa);
    }
}

/* A world's callback may be on another stack than its block, which is then in no copy of this one.
 */
static SM_RAW_STACK sm_context *follow_weak_link(const sm_registers *regs, uint64_t address,
                                                 uint64_t *delta)
{
    const sm_weak_link *link = sm_pointer(address + regs->delta);
    if ((uintptr_t)link->older - address > SM_COPY_REACH)
        *delta = 0;
    return *(const uint64_t *)sm_pointer((uintptr_t)link->token + *delta) == link->serial
               ? link->older
               : NULL;
}

static sm_status follow_link(const sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    uint64_t link = *(uint64_t *)sm_pointer(walker->regs.sp + SM_NATIVE_LINK_AT);
    uint64_t delta = walker->regs.delta;
    if (!link)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "sm_reenter was given no context; sm_park gives one");
    sm_context *older =
        link % 2 ? follow_weak_link(&walker->regs, link - 1, &delta) : sm_pointer(link);
    frame->kind = older ? SM_FRAME_FOREIGN : SM_FRAME_END;
    if (!older)
        return SM_OK;
    if (SM_IS_SCOPE_LINK(link)) {
        const sm_scope_link *scope = sm_pointer(link - 2 + delta);
        older = scope->older;
        frame->kind = SM_FRAME_SCOPE;
        frame->scope = (sm_listed_run){scope->slots + delta, scope->count, SM_WORD, false};
    }
    frame->exit.kind = SM_EXIT_BY_LINK;
    uint64_t made_at = (uintptr_t)older;
    older = sm_pointer(made_at + delta);
    frame->exit.cfa = (uintptr_t)(older + 1);
    SM_TRY(check_extent(walker, frame, delta ? SM_COPY_REACH : UINT64_MAX, err));
    if (delta && sm_context_made_at(older) != made_at)
        return refuse_other_stack(err);
    sm_registers_from_context(&frame->exit.caller, older, walker->index->pc_mask);
    return SM_OK;
}

static sm_status identify_foreign(sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    sm_foreign_frame foreign = {&walker->regs, walker->interrupted, walker->takes_any_managed_frame,
                                false, SM_FRAME_FOREIGN};
    sm_status status = sm_identify_foreign(walker->index, &foreign, &frame->exit, err);
    frame->kind = foreign.kind;
    frame->off_safepoint = foreign.is_managed;
    const sm_index_options *options = &walker->index->options;
    if (status == SM_OK && frame->kind != SM_FRAME_END && options->vet_foreign &&
        !options->vet_foreign((uintptr_t)walker->regs.pc, options->data))
        return SM_FAIL(err, SM_ERR_VETOED, 0,
                       "the runtime's vet_foreign refused this frame, which has no record");
    return status;
}

SM_INLINE sm_status identify(sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    const sm_index *index = walker->index;
    sm_return_address address = {walker->regs.pc};
    frame->exit.kind = SM_EXIT_BY_RULE;
    frame->off_safepoint = false;
    frame->sp = frame->exit.cfa = walker->regs.sp;
    if (walker->found.entry) {
        if (!sm_module_is_open(walker->found.module, address.value - 1))
            return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0, SM_CLOSED_LIBRARY);
        frame->kind = SM_FRAME_MANAGED;
        sm_layout_read(&frame->layout, walker->regs.arch, &walker->found.part->view,
                       walker->found.entry);
        sm_layout_rule(&frame->layout, &frame->exit.rule);
    } else if (walker->interrupted && address.value - index->relays_start < index->relays_size) {
        return SM_FAIL(err, SM_ERR_INTERRUPTED, 0,
                       "a signal interrupted a return to a managed function, so its roots are "
                       "unknown; set a flag in the handler, and collect at the next poll");
    } else if (!walker->interrupted && sm_ends_stack(index, address) &&
               !(walker->passes_enter && address.value == index->stack_ends[0])) {
        frame->kind = SM_FRAME_END;
    } else if (!walker->interrupted && address.value && address.value == index->reenter_return &&
               !walker->regs.memory) {
        return follow_link(walker, frame, err);
    } else {
        SM_TRY(identify_foreign(walker, frame, err));
    }
    if (frame->kind == SM_FRAME_END)
        return SM_OK;
    if (frame->exit.kind == SM_EXIT_BY_RULE)
        SM_TRY(find_cfa(walker, frame, err));
    return check_extent(
        walker, frame, frame->exit.kind == SM_EXIT_BY_SIGNAL ? LARGEST_SIGNAL_FRAME : SM_COPY_REACH,
        err);
}

sm_status sm_walker_identify(sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    sm_status status = identify(walker, frame, err);
    return SM_LIKELY(status == SM_OK) ? SM_OK : sm_walker_blame(walker, status, err);
}

/* Brent's method: a loop returns to a landmark that moves at every power of two. */
static bool descends_in_a_loop(sm_walker *walker, uint64_t sp)
{
    if (sp == walker->landmark_sp && walker->regs.pc == walker->landmark_pc)
        return true;
    walker->descents++;
    if ((walker->descents & (walker->descents - 1)) == 0) {
        walker->landmark_sp = sp;
        walker->landmark_pc = walker->regs.pc;
    }
    return false;
}

sm_status sm_walker_advance(sm_walker *walker, const sm_walk_frame *frame, sm_error *err)
{
    sm_registers *regs = &walker->regs;
    bool by_rule = frame->exit.kind == SM_EXIT_BY_RULE;
    uint64_t caller_sp = by_rule ? frame->exit.cfa : frame->exit.caller.sp;
    if (SM_UNLIKELY(caller_sp <= regs->sp) && descends_in_a_loop(walker, caller_sp)) {
        sm_error_set(err, SM_ERR_BAD_STACK, 0, "the stack loops at 0x%" PRIx64, caller_sp);
        return sm_walker_blame(walker, SM_ERR_BAD_STACK, err);
    }

    if (!by_rule) {
        *regs = frame->exit.caller;
        regs->pc &= walker->index->pc_mask;
    } else if (!sm_step(walker, &frame->exit.rule, caller_sp)) {
        sm_error_set(err, SM_ERR_IO, 0, SM_UNREADABLE_STACK,
                     caller_sp + (uint64_t)frame->exit.rule.ra_offset);
        return sm_walker_blame(walker, SM_ERR_IO, err);
    }
    walker->interrupted = frame->exit.kind == SM_EXIT_BY_SIGNAL;
    return SM_OK;
}
