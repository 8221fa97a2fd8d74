/*
 * Part of capture.inc: Windows x64. A callee owns the 32 bytes above its return address, its *home
 * area*, and finds its fifth and sixth arguments above those.
 */
#ifndef SM_ARCH_WIN64_CAPTURE_INC
#define SM_ARCH_WIN64_CAPTURE_INC

#include "arch/relays.h"

#define C_NAME(name) name
#define PROTECTIONS
#define CONTEXT 48
#define FRAME 280
#define ARGUMENT(n) (FRAME + 8 * (n))

.macro function name
    .text
    .globl \name
    .def \name; .scl 2; .type 32; .endef
    .p2align 4
\name:
    .seh_proc \name
.endm

/* A constant of C's that points here. */
.macro pointer_here name
9:
    .section .rdata, "dr"
    .p2align 3
    .globl \name
\name:
    .quad 9b
    .text
.endm

.macro end_of_file protections
.endm

.macro grow bytes
    sub $\bytes, %rsp
    .seh_stackalloc \bytes
.endm

.macro end_function bytes
    add $\bytes, %rsp
    ret
    .seh_endproc
.endm

/* No root is in a vector register, so an exception need not reload those from here. */
.macro save_context
    grow FRAME
    .set at, CONTEXT + 8
    .irp reg, rbp, rbx, r12, r13, r14, r15, rsi, rdi
    mov %\reg, at(%rsp)
    .seh_savereg %\reg, at
    .set at, at + 8
    .endr
    .seh_endprologue
    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\n, at(%rsp)
    .set at, at + 16
    .endr
    lea CONTEXT(%rsp), %rax
    mov %rax, (%rax)
.endm

.macro load_context
    .set at, CONTEXT + 8
    .irp reg, rbp, rbx, r12, r13, r14, r15, rsi, rdi
    mov at(%rsp), %\reg
    .set at, at + 8
    .endr
    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups at(%rsp), %xmm\n
    .set at, at + 16
    .endr
.endm

.macro scan_stub name, callee
function \name
    save_context
    mov %r9, 32(%rsp)
    mov %r8, %r9
    mov %rdx, %r8
    mov %rax, %rdx
    call \callee
    load_context
end_function FRAME
.endm

.macro scan_with_stub name, callee, parked
function \name
    .seh_endprologue
    test %rdx, %rdx
    jnz \parked
    jmp \name\()_own
    .seh_endproc

function \name\()_own
    save_context
    mov %rax, %rdx
    mov ARGUMENT(5)(%rsp), %rax
    mov %rax, 32(%rsp)
    mov ARGUMENT(6)(%rsp), %rax
    mov %rax, 40(%rsp)
    call \callee
    load_context
end_function FRAME
.endm

.macro park_stub name, callee, return
function \name
    save_context
    mov %rax, %r8
    call \callee
pointer_here \return
    load_context
end_function FRAME
.endm

#endif
