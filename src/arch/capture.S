/*
 * sm_scan, sm_park, sm_capture, sm_enter and sm_reenter.
 *
 * The first three store the callee-saved registers as a struct sm_context (native.h), and reload them
 * from there, so a root in a register that nobody else saved has a slot like any other. The unwind
 * data names the same slots, so an exception reloads them too.
 */
#include "arch/assembly.inc"

/* Names the return address of the call just before it. */
.macro return_address name
    .globl \name
    .hidden \name
\name:
.endm

#if defined(__x86_64__)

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

.macro load_context
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    .irp reg, rbp, rbx, r12, r13, r14, r15
    pop %\reg
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\reg
    .endr
.endm

function sm_scan
    save_context
    mov %rcx, %r8
    mov %rdx, %rcx
    mov %rsi, %rdx
    mov %rsp, %rsi
    call sm_scan_captured
    load_context
end_function sm_scan

function sm_scan_with
    test %rsi, %rsi
    jnz sm_scan_parked_with
    save_context
    mov %rsp, %rsi
    call sm_scan_captured_with
    load_context
end_function sm_scan_with

function sm_park
    save_context
    mov %rsp, %rdx
    call sm_park_captured
    load_context
end_function sm_park

function sm_capture
    save_context
    mov %rdi, %rax
    mov %rsp, %rdi
    call *%rax
    load_context
end_function sm_capture

function sm_enter
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    return_address sm_enter_return
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
end_function sm_enter

/* A walk finds the older context at the top of this frame. */
function sm_reenter
    push %rdi
    .cfi_adjust_cfa_offset 8
    mov %rdx, %rdi
    call *%rsi
    return_address sm_reenter_return
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
end_function sm_reenter

#elif defined(__aarch64__)

.macro save_pair first, second, offset
    stp \first, \second, [sp, #\offset]
    .cfi_rel_offset \first, \offset
    .cfi_rel_offset \second, \offset + 8
.endm

.macro load_pair first, second, offset
    ldp \first, \second, [sp, #\offset]
    .cfi_restore \first
    .cfi_restore \second
.endm

.macro save_one reg, offset
    str \reg, [sp, #\offset]
    .cfi_rel_offset \reg, \offset
.endm

.macro load_one reg, offset
    ldr \reg, [sp, #\offset]
    .cfi_restore \reg
.endm

.macro each_register pair, one
    \pair x29, x19, 16
    \pair x20, x21, 32
    \pair x22, x23, 48
    \pair x24, x25, 64
    \pair x26, x27, 80
    \one x28, 96
    \pair d8, d9, 104
    \pair d10, d11, 120
    \pair d12, d13, 136
    \pair d14, d15, 152
    \one x30, 168
.endm

/* Leaves the context at sp. */
.macro save_context
    sub sp, sp, #176
    .cfi_adjust_cfa_offset 176
    each_register save_pair, save_one
    mov x16, sp
    str x16, [sp]
.endm

.macro load_context
    each_register load_pair, load_one
    add sp, sp, #176
    .cfi_adjust_cfa_offset -176
.endm

function sm_scan
    save_context
    mov x4, x3
    mov x3, x2
    mov x2, x1
    mov x1, sp
    bl sm_scan_captured
    load_context
end_function sm_scan

function sm_scan_with
    cbz x1, 1f
    b sm_scan_parked_with
1:  save_context
    mov x1, sp
    bl sm_scan_captured_with
    load_context
end_function sm_scan_with

function sm_park
    save_context
    mov x2, sp
    bl sm_park_captured
    load_context
end_function sm_park

function sm_capture
    save_context
    mov x2, x0
    mov x0, sp
    blr x2
    load_context
end_function sm_capture

function sm_enter
    sub sp, sp, #16
    .cfi_adjust_cfa_offset 16
    save_pair x29, x30, 0
    mov x29, sp
    mov x2, x0
    mov x0, x1
    blr x2
    return_address sm_enter_return
    load_pair x29, x30, 0
    add sp, sp, #16
    .cfi_adjust_cfa_offset -16
end_function sm_enter

/* A walk finds the older context at the top of this frame. */
function sm_reenter
    sub sp, sp, #32
    .cfi_adjust_cfa_offset 32
    save_pair x29, x30, 16
    add x29, sp, #16
    str x0, [sp]
    mov x0, x2
    blr x1
    return_address sm_reenter_return
    load_pair x29, x30, 16
    add sp, sp, #32
    .cfi_adjust_cfa_offset -32
end_function sm_reenter

#endif

    .hidden sm_capture
    end_of_file
