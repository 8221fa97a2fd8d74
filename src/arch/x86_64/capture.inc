/* Part of capture.inc: x86-64. */
#ifndef SM_ARCH_X86_64_CAPTURE_INC
#define SM_ARCH_X86_64_CAPTURE_INC

#include "arch/assembly.inc"

#define PROTECTIONS 0xc0000002, 3 /* IBT, SHSTK */

.macro branch_target
    endbr64
.endm

/* Leaves the context at %rsp. */
.macro save_context
    .irp reg, r15, r14, r13, r12, rbx, rbp
    push %\reg
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\reg, 0
    .endr
    lea -8(%rsp), %rax
    push %rax
    .cfi_adjust_cfa_offset 8
.endm

/* In a macro, Mach-O's assembler takes a bare $8 for an argument. */
.macro load_context
    add $(8), %rsp
    .cfi_adjust_cfa_offset -8
    .irp reg, rbp, rbx, r12, r13, r14, r15
    pop %\reg
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\reg
    .endr
.endm

.macro scan_stub name, callee
function \name
    save_context
    mov %rcx, %r8
    mov %rdx, %rcx
    mov %rsi, %rdx
    mov %rsp, %rsi
    call \callee
    load_context
end_function \name
.endm

.macro scan_with_stub name, callee, parked
function \name
    test %rsi, %rsi
    jnz \parked
    save_context
    mov %rsp, %rsi
    call \callee
    load_context
end_function \name
.endm

.macro park_stub name, callee, return
function \name
    save_context
    mov %rsp, %rdx
    call \callee
place \return
    load_context
end_function \name
pointer_to \return
.endm

#endif
