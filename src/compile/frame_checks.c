#include "compile/frame_checks.h"

#include "arch/convention.h"
#include "base/error.h"
#include "format/layout.h"

/*
 * The outliner moves a run of instructions into a function of its own, records and all. Their
 * offsets still count from the old function's sp, and the call left behind there has no record.
 * The new function's stack size is 0, which cannot be true where a caller must save its own
 * return address.
 */
sm_status sm_check_not_outlined(const sm_arch *arch, uint64_t stack_size, sm_error *err)
{
    if (arch->call_pushes || stack_size)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                   "a function with a statepoint has a stack size of 0, the mark of LLVM's machine "
                   "outliner, which misplaces roots; compile with -enable-machine-outliner=never "
                   "(clang: -mno-outline), or without minsize");
}

static sm_status check_cfa(const sm_arch *arch, const sm_rule *rule,
                           const sm_convention *convention, uint32_t number, sm_error *err)
{
    if (rule->cfa_column >= arch->preserved_count ||
        !((convention->destroys | convention->may_destroy) >> rule->cfa_column & 1))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                   "this frame is found through %s, which a call of convention %u (%s) may "
                   "destroy; use another convention, or call from a function with no frame "
                   "pointer, variable alloca or over-aligned local",
                   arch->column_names[rule->cfa_column], number, convention->name);
}

/* Deopt values are checked when they are read, as a program may never read them. */
static sm_status check_roots(const sm_arch *arch, const sm_convention *convention,
                             const sm_record *record, const sm_statepoint *parts, sm_error *err)
{
    for (size_t i = parts->first_deopt + parts->deopt_count; i < record->location_count; i++) {
        sm_location root = sm_location_at(record, i);
        if (!sm_convention_loses(arch, convention, parts->flags, root))
            continue;
        bool in_register = root.kind == SM_LOCATION_REGISTER;
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "a root is %s %s, which a call of convention %u (%s) may destroy; use "
                       "another convention, or %s",
                       in_register ? "in" : "addressed through",
                       sm_arch_register_name(arch, root.reg), parts->calling_convention,
                       convention->name,
                       in_register ? "keep roots out of registers"
                                   : "call from a function with no variable alloca");
    }
    return SM_OK;
}

/* A frame that is dynamic or over-aligned sets up sp afresh, and its offsets are right. */
static sm_status check_async_frame(const sm_arch *arch, const sm_rule *rule, uint64_t stack_size,
                                   const sm_record *record, sm_error *err)
{
    if (!(rule->prologue & SM_PROLOGUE_HIDES_CONTEXT) || stack_size == SM_DYNAMIC_STACK_SIZE ||
        !sm_record_counts_from_sp(arch, record))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                   "this swiftasync function has a frame pointer, and LLVM's offsets leave "
                   "out the context that it pushes; compile it with "
                   "\"frame-pointer\"=\"none\", or pass the context as a plain argument");
}

sm_status sm_check_locations(const sm_arch *arch, const sm_rule *rule, uint64_t stack_size,
                             const sm_record *record, const sm_statepoint *parts, sm_error *err)
{
    const sm_convention *convention = sm_convention_of(arch, parts->calling_convention);
    if (convention->destroys | convention->may_destroy) {
        SM_TRY(check_cfa(arch, rule, convention, parts->calling_convention, err));
        SM_TRY(check_roots(arch, convention, record, parts, err));
    }
    return check_async_frame(arch, rule, stack_size, record, err);
}

bool sm_has_slot_among_saves(const sm_arch *arch, const sm_rule *rule, uint64_t stack_size,
                             const sm_record *record)
{
    if (stack_size == SM_DYNAMIC_STACK_SIZE)
        return false;
    int64_t lowest = 0;
    for (uint64_t left = rule->saved; left;) {
        int32_t offset = rule->saved_at[sm_pop_bit(&left)];
        lowest = offset < lowest ? offset : lowest;
    }
    for (size_t i = 0; i < record->location_count; i++) {
        sm_location location = sm_location_at(record, i);
        if ((location.kind == SM_LOCATION_INDIRECT || location.kind == SM_LOCATION_DIRECT) &&
            location.reg == arch->register_of[arch->sp_column] &&
            location.value >= (int64_t)stack_size + lowest)
            return true;
    }
    return false;
}

bool sm_record_counts_from_sp(const sm_arch *arch, const sm_record *record)
{
    for (size_t i = 0; i < record->location_count; i++) {
        sm_location location = sm_location_at(record, i);
        if ((location.kind == SM_LOCATION_INDIRECT || location.kind == SM_LOCATION_DIRECT) &&
            location.reg == arch->register_of[arch->sp_column])
            return true;
    }
    return false;
}
