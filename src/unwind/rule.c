#include "unwind/rule.h"

bool sm_rule_from_row(sm_rule *rule, const sm_arch *arch, const sm_row *row)
{
    *rule = (sm_rule){0};
    if (row->recovery[arch->ra_column] == SM_UNDEFINED) {
        rule->ends_stack = true;
        return true;
    }
    if (row->cfa_expression || row->cfa_column == SM_NO_COLUMN ||
        row->recovery[arch->ra_column] != SM_AT_OFFSET || row->changed & SM_BIT(arch->sp_column))
        return false;

    rule->cfa_column = (uint8_t)row->cfa_column;
    rule->cfa_offset = row->cfa_offset;
    rule->ra_offset = row->operand[arch->ra_column];
    rule->signed_return_address = row->signed_return_address;
    for (uint64_t left = row->changed & sm_arch_preserved(arch); left;) {
        unsigned column = sm_pop_bit(&left);
        if (row->recovery[column] == SM_AT_OFFSET) {
            rule->saved |= 1U << column;
            rule->saved_at[column] = row->operand[column];
        } else if (row->recovery[column] == SM_UNDEFINED || column >= arch->root_count) {
            /* SVE code saves vector registers at scaled offsets; no root is in one. */
            rule->lost |= 1U << column;
        } else {
            return false;
        }
    }
    return true;
}

void sm_rule_from_size(sm_rule *rule, const sm_arch *arch, int32_t stack_size)
{
    *rule = (sm_rule){
        .cfa_column = arch->sp_column,
        .cfa_offset = stack_size + arch->call_pushes,
        .ra_offset = -arch->call_pushes,
        .lost = (uint32_t)sm_arch_preserved(arch),
    };
}

void sm_untag_frame_pointer(sm_registers *regs)
{
    uint64_t tagged;
    if (sm_registers_get(regs, SM_FP_COLUMN, &tagged)) {
        regs->at[SM_FP_COLUMN] = tagged & ~SM_ASYNC_TAG;
        regs->by_value |= SM_BIT(SM_FP_COLUMN);
    } else {
        regs->known &= ~SM_BIT(SM_FP_COLUMN);
    }
}

sm_status sm_check_prologue(const sm_rule *rule, sm_error *err)
{
    if (rule->prologue & SM_PROLOGUE_IS_MISCOMPILED)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "on Windows, LLVM 16 miscompiles a swiftasync function that has a frame "
                       "pointer; use LLVM 19, or pass the context as a plain argument");
    if (!(rule->prologue & SM_PROLOGUE_MISPLACES_SAVES))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                   "this function saves registers below its stack pointer, not where its unwind "
                   "data says, as LLVM does when a preserve_all function saves over 512 bytes; use "
                   "preserve_most, or move the function's body into one of the C convention");
}
