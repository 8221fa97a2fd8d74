/*
 * All that is particular to the CPU and convention that the library runs on. Each *port* has a
 * folder, whose native.h defines these:
 *
 *     SM_NATIVE_ARCH                    its table, of which the next five repeat parts
 *     SM_NATIVE_PRESERVED, SM_NATIVE_ROOT_COLUMNS, SM_NATIVE_SP_COLUMN
 *     SM_NATIVE_RA_IS_PUSHED, SM_NATIVE_FP_POINTS_TO_SAVED_FP
 *     SM_NATIVE_RA_STRIDE               return addresses lie a multiple of this many bytes apart
 *     SM_NATIVE_CONTEXT_PADDING         in words
 *     SM_NATIVE_VECTOR_WORDS            how much of a vector register a callee keeps
 *     SM_NATIVE_LINK_AT                 where sm_reenter() keeps the older context, from its sp
 *     SM_NATIVE_FIRST_RETURN(machine)   where a function that makecontext() starts will return
 *     SM_RELAY_SIZE
 *
 * Its stubs.S has the *stubs*. Those made with its capture.inc store the callee-saved registers as
 * an sm_context, and reload them from there, so a root in a register that nobody else saved has a
 * slot like any other. Their unwind data names the same slots, so an exception reloads them too.
 */
#ifndef SM_ARCH_NATIVE_H
#define SM_ARCH_NATIVE_H

#include "arch/registers.h"
#include "arch/relays.h"

#include <stackmap/scan.h>

#if defined(_WIN64)
#include "arch/win64/native.h"
#elif defined(__x86_64__)
#include "arch/x86_64/native.h"
#elif defined(__aarch64__)
#include "arch/aarch64/native.h"
#elif defined(__riscv)
#include "arch/riscv64/native.h"
#endif

#define SM_CONTEXT_WORD(column)                                                         \
    ((column) + ((column) > SM_NATIVE_ROOT_COLUMNS                                      \
                     ? (SM_NATIVE_VECTOR_WORDS - 1) * ((column)-SM_NATIVE_ROOT_COLUMNS) \
                     : 0))

/* It ends where the stub's frame does. */
struct sm_context {
    /* Its own address, unless this is a copy of the stack; and SM_CONTEXT_IS_IDLE. */
    uint64_t made_at;
    uint64_t padding[SM_NATIVE_CONTEXT_PADDING];
    uint64_t saved[SM_CONTEXT_WORD(SM_NATIVE_PRESERVED)];
    uint64_t return_address;
};

SM_INLINE uint64_t sm_context_made_at(const sm_context *context)
{
    return context->made_at & ~(uint64_t)SM_CONTEXT_IS_IDLE;
}

/*
 * A context that is good while the word at `token` holds `serial`. sm_reenter() takes the address
 * of one, plus 1, in place of a context. A walk then ends there if the context is no longer good.
 */
typedef struct sm_weak_link {
    sm_context *older;
    const uint64_t *token;
    uint64_t serial;
} sm_weak_link;

/* sm_reenter() takes the address of one of these, plus 2. A walk then visits so many slots. */
typedef struct sm_scope_link {
    sm_context *older;
    uint64_t slots, count;
} sm_scope_link;

#define SM_IS_SCOPE_LINK(link) ((link) % 4 == 2)

/* The addresses to which the callees of sm_enter() and sm_reenter() return. */
extern const char *const sm_enter_return SM_HIDDEN;
extern const char *const sm_reenter_return SM_HIDDEN;

/* sm_park() for the library's own use, which no world takes for a fiber's yield. */
void sm_capture(sm_parked_fn *fn, void *data);

/* Calls `fn`, and then `then`, even if an exception or a cancellation leaves `fn`. */
void sm_call_then(void (*fn)(void *data), void *data, void (*then)(void *data), void *then_data);

SM_INLINE void sm_registers_from_context(sm_registers *regs, sm_context *context, uint64_t pc_mask)
{
    regs->arch = SM_NATIVE_ARCH;
    regs->memory = NULL;
    regs->pc = context->return_address & pc_mask;
    regs->pc_at = (uintptr_t)&context->return_address;
    regs->sp = (uintptr_t)(context + 1);
    regs->delta = (uintptr_t)context - sm_context_made_at(context);
    regs->known = SM_BIT(SM_NATIVE_PRESERVED) - 1;
    regs->by_value = regs->doubtful = regs->unwound = regs->claimed = 0;
#pragma GCC unroll 24
    for (int column = 0; column < SM_NATIVE_PRESERVED; column++)
        regs->at[column] = (uintptr_t)&context->saved[SM_CONTEXT_WORD(column)];
}

#endif
