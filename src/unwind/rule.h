/*
 * A *rule* leads from a frame that is stopped at a call to its caller, by offsets alone:
 *
 *     CFA (the caller's stack pointer) = value of register `cfa_column` + cfa_offset
 *     return address                   = word at CFA + ra_offset
 *     caller's register in column c    = word at CFA + saved_at[c], if bit c of `saved` is set
 */
#ifndef SM_UNWIND_RULE_H
#define SM_UNWIND_RULE_H

#include "arch/registers.h"
#include "unwind/cfi.h"

/* It has no padding and unused members are zero, so rules compare and hash as bytes. */
typedef struct sm_rule {
    int32_t cfa_offset;
    int32_t ra_offset; /* This and `saved_at` count from the CFA. */
    uint32_t saved;    /* Callee-saved columns that the frame has put on the stack. */
    uint32_t lost;     /* Those that it does not keep, or keeps we know not where. */
    uint8_t cfa_column;
    bool ends_stack; /* The return address is undefined, and nothing else here counts. */
    bool signed_return_address;
    uint8_t prologue; /* SM_PROLOGUE_ bits, which come from the code and not from the row. */
    int32_t saved_at[SM_MAX_PRESERVED];
    uint32_t unused; /* The cache of rules copies whole words. */
} sm_rule;

_Static_assert(sizeof(sm_rule) == 120, "sm_rule has padding");

/* False if the row needs more than offsets, as a signal frame's does. */
bool sm_rule_from_row(sm_rule *rule, const sm_arch *arch, const sm_row *row);

/*
 * Whether the code needs reading for SM_PROLOGUE_ bits. Only a prologue that sets a frame pointer
 * or saves vector registers has any, and none comes before a function's first row.
 */
static inline bool sm_row_may_omit_prologue(const sm_cfi *cfi)
{
    return cfi->row_start > cfi->fde->start &&
           (cfi->row.cfa_column == SM_FP_COLUMN ||
            (cfi->row.changed & sm_arch_preserved(cfi->arch)) >> cfi->arch->root_count);
}

/* Refuses a rule whose prologue does other than its unwind data says. */
sm_status sm_check_prologue(const sm_rule *rule, sm_error *err);

/* The rule that a stack size alone gives, where a call pushes the return address. */
void sm_rule_from_size(sm_rule *rule, const sm_arch *arch, int32_t stack_size);

/* Clears the tag that a swiftasync function set. No place holds the true value, so it is by value.
 */
void sm_untag_frame_pointer(sm_registers *regs) __attribute__((cold));

/* Moves the callee-saved registers to the caller's frame. The pc and sp are left alone. */
SM_INLINE void sm_rule_apply(const sm_rule *rule, uint64_t cfa, sm_registers *regs)
{
    for (uint64_t left = rule->saved; left;) {
        unsigned column = sm_pop_bit(&left);
        regs->at[column] = cfa + (uint64_t)rule->saved_at[column];
    }
    sm_registers_saved(regs, rule->saved);
    regs->known &= sm_arch_preserved(regs->arch) & ~(uint64_t)rule->lost;
    if (SM_UNLIKELY(rule->prologue & SM_PROLOGUE_TAGS_FP))
        sm_untag_frame_pointer(regs);
}

#endif
