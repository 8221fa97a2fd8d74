#include "walk/walker.h"

#include "walk/native.h"

sm_status sm_walker_blame(const sm_walker *walker, sm_status status, sm_error *err)
{
    if (!err)
        return status;
    const sm_range *range =
        sm_registry_range_at(&walker->index->registry, sm_walker_row_address(walker));
    if (range)
        sm_module_blame(range->module, walker->regs.pc, err);
    else
        sm_error_prefix(err, "0x%" PRIx64 ": ", walker->regs.pc);
    err->address = walker->regs.pc;
    return status;
}

sm_status sm_walker_require(const sm_walker *walker, uint64_t read, uint64_t write, sm_error *err)
{
    const sm_registers *regs = &walker->regs;
    uint64_t lost = ((read | write) & ~regs->known) | (write & regs->by_value);
    uint64_t doubtful = write & regs->doubtful;
    if (write & regs->known & regs->by_value & SM_BIT(SM_FP_COLUMN))
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "a value is in %s, of which a younger frame keeps no exact copy, as when a "
                       "swiftasync function tags it; give this function \"frame-pointer\"=\"all\"",
                       regs->arch->column_names[SM_FP_COLUMN]);
    if (lost)
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "this frame needs %s, and a younger frame does not say where it keeps it; "
                       "give every function unwind data (uwtable)",
                       regs->arch->column_names[sm_pop_bit(&lost)]);
    if (doubtful)
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "a root is in %s, which a function may have been saving or restoring when "
                       "a signal interrupted it; collect outside the handler, or keep roots out "
                       "of registers",
                       regs->arch->column_names[sm_pop_bit(&doubtful)]);
    return SM_OK;
}

static sm_status find_cfa(const sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    const sm_rule *rule = sm_frame_rule(frame);
    uint64_t base;
    if (SM_UNLIKELY(!sm_registers_get(&walker->regs, rule->cfa_column, &base))) {
        SM_TRY(sm_walker_require(walker, SM_BIT(rule->cfa_column), 0, err));
        return SM_FAIL(err, SM_ERR_IO, 0, SM_UNREADABLE_STACK, walker->regs.at[rule->cfa_column]);
    }
    frame->cfa = base + (uint64_t)rule->cfa_offset;
    if (frame->shape && frame->shape->sp_from_cfa)
        frame->sp = frame->cfa - frame->shape->frame_size;
    return SM_OK;
}

/* A foreign frame may switch stacks, so only a managed one must lead upwards. */
static sm_status check_extent(const sm_walker *walker, const sm_walk_frame *frame, sm_error *err)
{
    if (frame->cfa > walker->stack_high || frame->cfa < walker->stack_low)
        return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                       "this frame reaches 0x%" PRIx64 ", outside the bounds given for the stack",
                       frame->cfa);
    if (frame->cfa % SM_WORD || frame->cfa < 4096 ||
        (frame->shape && frame->cfa <= walker->regs.sp))
        return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                       "the frame at 0x%" PRIx64 " leads to 0x%" PRIx64
                       ", so the stack is damaged, or its unwind data is wrong",
                       walker->regs.sp, frame->cfa);
    return SM_OK;
}

static sm_status follow_link(const sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    sm_context *older = *(sm_context **)sm_pointer(walker->regs.sp);
    if (!older)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "sm_reenter was given no context; sm_park gives one");
    frame->kind = SM_FRAME_FOREIGN;
    frame->stepping = SM_BY_LINK;
    frame->cfa = (uintptr_t)(older + 1);
    SM_TRY(check_extent(walker, frame, err));
    sm_registers_from_context(&frame->caller, older, walker->index->pc_mask);
    return SM_OK;
}

SM_INLINE sm_status identify(sm_walker *walker, const sm_step *step, sm_walk_frame *frame,
                             sm_error *err)
{
    const sm_index *index = walker->index;
    uint64_t pc = walker->regs.pc;
    frame->stepping = SM_BY_RULE;
    frame->off_safepoint = false;
    frame->sp = frame->cfa = walker->regs.sp;
    frame->shape = step ? step->shape : NULL;
    if (step)
        frame->kind = SM_FRAME_MANAGED;
    else if (!walker->interrupted && (pc == index->stack_ends[0] || pc == index->stack_ends[1]))
        frame->kind = SM_FRAME_END;
    else if (!walker->interrupted && pc && pc == index->reenter_return)
        return follow_link(walker, frame, err);
    else
        SM_TRY(sm_identify_foreign(walker, frame, err));
    if (frame->kind == SM_FRAME_END)
        return SM_OK;

    const sm_index_options *options = &index->registry.options;
    if (!step && options->vet_foreign && !options->vet_foreign((uintptr_t)pc, options->data))
        return SM_FAIL(err, SM_ERR_VETOED, 0,
                       "the runtime's vet_foreign refused this frame, which has no record");
    if (frame->stepping == SM_BY_RULE)
        SM_TRY(find_cfa(walker, frame, err));
    return check_extent(walker, frame, err);
}

sm_status sm_walker_identify(sm_walker *walker, const sm_step *step, sm_walk_frame *frame,
                             sm_error *err)
{
    sm_status status = identify(walker, step, frame, err);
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
    bool by_rule = frame->stepping == SM_BY_RULE;
    uint64_t caller_sp = by_rule ? frame->cfa : frame->caller.sp;
    if (SM_UNLIKELY(caller_sp <= regs->sp) && descends_in_a_loop(walker, caller_sp)) {
        sm_error_set(err, SM_ERR_BAD_STACK, 0, "the stack loops at 0x%" PRIx64, caller_sp);
        return sm_walker_blame(walker, SM_ERR_BAD_STACK, err);
    }

    if (by_rule) {
        const sm_rule *rule = sm_frame_rule(frame);
        uint64_t pc_at = frame->cfa + (uint64_t)rule->ra_offset;
        uint64_t pc;
        if (!sm_memory_read(regs->memory, pc_at, &pc, sizeof pc)) {
            sm_error_set(err, SM_ERR_IO, 0, SM_UNREADABLE_STACK, pc_at);
            return sm_walker_blame(walker, SM_ERR_IO, err);
        }
        sm_rule_apply(rule, frame->cfa, regs);
        regs->pc = pc;
        regs->pc_at = pc_at;
        regs->sp = caller_sp;
    } else {
        *regs = frame->caller;
    }
    regs->pc &= walker->index->pc_mask;
    walker->interrupted = frame->stepping == SM_BY_SIGNAL;
    return SM_OK;
}
