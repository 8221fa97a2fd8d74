/*
 * The stubs (arch/native.h) of Windows x64. A callee owns the 32 bytes above its return address, its
 * *home area*, and finds its fifth and sixth arguments above those.
 */
#include "arch/relays.h"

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

.macro label name
    .globl \name
\name:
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

function sm_scan
    save_context
    mov %r9, 32(%rsp)
    mov %r8, %r9
    mov %rdx, %r8
    mov %rax, %rdx
    call sm_scan_captured
    load_context
end_function FRAME

function sm_scan_with
    .seh_endprologue
    test %rdx, %rdx
    jnz sm_scan_parked_with
    jmp sm_scan_own_with
    .seh_endproc

function sm_scan_own_with
    save_context
    mov %rax, %rdx
    mov ARGUMENT(5)(%rsp), %rax
    mov %rax, 32(%rsp)
    mov ARGUMENT(6)(%rsp), %rax
    mov %rax, 40(%rsp)
    call sm_scan_captured_with
    load_context
end_function FRAME

function sm_park
    save_context
    mov %rax, %r8
    call sm_park_captured
label sm_park_return
    load_context
end_function FRAME

function sm_capture
    save_context
    xchg %rax, %rcx
    call *%rax
    load_context
end_function FRAME

/* Windows takes an instruction that could end a function for its epilogue, hence each nop. */
function sm_enter
    grow 40
    .seh_endprologue
    mov %rcx, %rax
    mov %rdx, %rcx
    call *%rax
label sm_enter_return
    nop
end_function 40

/* A walk finds the older context above the callee's home area. */
function sm_reenter
    grow 40
    .seh_endprologue
    mov %rcx, 32(%rsp)
    mov %r8, %rcx
    call *%rdx
label sm_reenter_return
    nop
end_function 40

function sm_call_then
    grow 56
    .seh_endprologue
    .seh_handler sm_then_on_unwind, @unwind
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rcx, %rax
    mov %rdx, %rcx
    call *%rax
    mov 32(%rsp), %rax
    mov 40(%rsp), %rcx
    movq $0, 32(%rsp)
    call *%rax
    nop
end_function 56

/* Windows calls this for any compiler's exception, and for longjmp. %rdx is sm_call_then's sp. */
function sm_then_on_unwind
    grow 40
    .seh_endprologue
    xor %eax, %eax
    xchg %rax, 32(%rdx)
    test %rax, %rax
    jz 1f
    mov 40(%rdx), %rcx
    call *%rax
1:  mov $1, %eax /* ExceptionContinueSearch */
end_function 40

/* Windows' unwind data cannot describe a relay, so none is ever used. */
label sm_relay_code
    .fill SM_RELAYS, 1, 0xcc
label sm_relay_code_end
