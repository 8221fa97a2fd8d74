/* Part of capture.inc: RISC-V 64. */
#ifndef SM_ARCH_RISCV64_CAPTURE_INC
#define SM_ARCH_RISCV64_CAPTURE_INC

#include "arch/assembly.inc"

#define PROTECTIONS

.macro branch_target
.endm

#define CONTEXT_SIZE 208

.macro save instruction, reg, offset
    \instruction \reg, \offset(sp)
    .cfi_rel_offset \reg, \offset
.endm

.macro load instruction, reg, offset
    \instruction \reg, \offset(sp)
    .cfi_restore \reg
.endm

.macro each_register action, general, floating
    .set .Lat, 8
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    \action \general, s\n, .Lat
    \action \floating, fs\n, .Lat+96
    .set .Lat, .Lat + 8
    .endr
    \action \general, ra, CONTEXT_SIZE-8
.endm

.macro grow bytes
    addi sp, sp, -(\bytes)
    .cfi_adjust_cfa_offset \bytes
.endm

/* Leaves the context at sp. */
.macro save_context
    grow CONTEXT_SIZE
    each_register save, sd, fsd
    sd sp, 0(sp)
.endm

.macro load_context
    each_register load, ld, fld
    grow -CONTEXT_SIZE
.endm

.macro scan_stub name, callee
function \name
    save_context
    mv a4, a3
    mv a3, a2
    mv a2, a1
    mv a1, sp
    call \callee
    load_context
end_function \name
.endm

.macro scan_with_stub name, callee, parked
function \name
    beqz a1, 1f
    tail \parked
1:  save_context
    mv a1, sp
    call \callee
    load_context
end_function \name
.endm

.macro park_stub name, callee, return
function \name
    save_context
    mv a2, sp
    call \callee
place \return
    load_context
end_function \name
pointer_to \return
.endm

#endif
