/* The stubs (arch/native.h) and relays (arch/relays.h) of AArch64. */
#include "arch/assembly.inc"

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
label sm_park_return
    load_context
end_function sm_park

    .hidden sm_capture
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
label sm_enter_return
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
label sm_reenter_return
    load_pair x29, x30, 16
    add sp, sp, #32
    .cfi_adjust_cfa_offset -32
end_function sm_reenter

start_call_then
    hint #25 /* paciasp */
    .cfi_negate_ra_state
    stp x29, x30, [sp, #-48]!
    .cfi_adjust_cfa_offset 48
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x2, x3, [sp, #16]
    mov x2, x0
    mov x0, x1
.Lcall:
    blr x2
    b .Lreturned
.Lthrown:
    hint #36 /* bti j */
    str x0, [sp, #32]
    ldp x1, x0, [sp, #16]
    blr x1
    ldr x0, [sp, #32]
    bl _Unwind_Resume
.Lreturned:
    ldp x1, x0, [sp, #16]
    blr x1
    ldp x29, x30, [sp], #48
    .cfi_adjust_cfa_offset -48
    .cfi_restore x29
    .cfi_restore x30
    hint #29 /* autiasp */
    .cfi_negate_ra_state
end_call_then

start_relays
/*
 * TARGET replaces a relay's address by its target, in 39 bytes. The relay's `bl` says how many
 * bytes of relays are left, and so where the `distance` word is, which leads to the end of
 * sm_relays. IF_RELAY, in 45, skips that unless there is a short `bl` to code that has our `ret x16`.
 */
#define BYTES_LEFT DUP, DEREF, LEFT(38), RIGHT(36)
#define TARGET \
    BYTES_LEFT, SWAP, OVER, PLUS, LIT(20), PLUS, DUP, UPPER_HALF, PLUS, SWAP, LEFT(2), MINUS, DEREF
#define IF_RELAY                                                                              \
    DUP, SKIP_UNLESS(13, 19, 0x94000000 >> 13, 28 + 39), DUP, BYTES_LEFT, PLUS, LIT(20), PLUS, \
        SKIP_UNLESS(0, 32, 0xd65f0200, 39)
#define UNSIGNED LEFT(16), RIGHT(16)

    .cfi_def_cfa sp, 0
    .cfi_escape VALUE_OF(30, 19 + 6 + 45 + 39), RESUME_ADDRESS(30), UNSIGNED, IF_RELAY, TARGET
    brk #0
label sm_relay_code
    .rept SM_RELAYS
    bl 1f
    .endr

    /* Any call may destroy x16 and x17. BTI lets `ret`, unlike `br`, land anywhere. */
1:  .cfi_escape VALUE_OF(30, 2 + 39), BREG(30), MINUS_FOUR, TARGET
    adr x16, sm_relay_code + 4
    sub x16, x30, x16
    adrp x17, sm_relays
    add x17, x17, x16, lsl #2
    ldr x16, [x17, #:lo12:sm_relays]
2:  ret x16
label sm_relay_code_end
distance:
    .long sm_relays + SM_RELAYS * SM_RELAY_STATE_SIZE - 2b
    .cfi_endproc
    .size stackmap_mark, . - stackmap_mark

end_of_file 0xc0000000, 7 /* BTI, PAC, GCS */
