/* Part of capture.inc: AArch64. */
#ifndef SM_ARCH_AARCH64_CAPTURE_INC
#define SM_ARCH_AARCH64_CAPTURE_INC

#include "arch/assembly.inc"

#define PROTECTIONS 0xc0000000, 7 /* BTI, PAC, GCS */

.macro branch_target
    hint #34 /* bti c */
.endm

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

.macro scan_stub name, callee
function \name
    save_context
    mov x4, x3
    mov x3, x2
    mov x2, x1
    mov x1, sp
    bl \callee
    load_context
end_function \name
.endm

.macro scan_with_stub name, callee, parked
function \name
    cbz x1, 1f
    b \parked
1:  save_context
    mov x1, sp
    bl \callee
    load_context
end_function \name
.endm

.macro park_stub name, callee, return
function \name
    save_context
    mov x2, sp
    bl \callee
place \return
    load_context
end_function \name
pointer_to \return
.endm

#endif
