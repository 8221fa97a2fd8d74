/* The stubs (arch/native.h) and relays (arch/relays.h) of AArch64. */
#include "arch/aarch64/capture.inc"

    hidden C_NAME(sm_capture)
function C_NAME(sm_capture)
    save_context
    mov x2, x0
    mov x0, sp
    blr x2
    load_context
end_function C_NAME(sm_capture)

function C_NAME(sm_enter)
    sub sp, sp, #16
    .cfi_adjust_cfa_offset 16
    save_pair x29, x30, 0
    mov x29, sp
    mov x2, x0
    mov x0, x1
    blr x2
place C_NAME(sm_enter_return)
    load_pair x29, x30, 0
    add sp, sp, #16
    .cfi_adjust_cfa_offset -16
end_function C_NAME(sm_enter)
pointer_to C_NAME(sm_enter_return)

/* A walk finds the older context at the top of this frame. */
function C_NAME(sm_reenter)
    sub sp, sp, #32
    .cfi_adjust_cfa_offset 32
    save_pair x29, x30, 16
    add x29, sp, #16
    str x0, [sp]
    mov x0, x2
    blr x1
place C_NAME(sm_reenter_return)
    load_pair x29, x30, 16
    add sp, sp, #32
    .cfi_adjust_cfa_offset -32
end_function C_NAME(sm_reenter)
pointer_to C_NAME(sm_reenter_return)

start_call_then
#if MAY_SIGN_RETURNS
    hint #25 /* paciasp */
    .cfi_negate_ra_state
#endif
    stp x29, x30, [sp, #-48]!
    .cfi_adjust_cfa_offset 48
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x2, x3, [sp, #16]
    mov x2, x0
    mov x0, x1
LOCAL(call):
    blr x2
    b LOCAL(returned)
LOCAL(thrown):
    hint #36 /* bti j */
    str x0, [sp, #32]
    ldp x1, x0, [sp, #16]
    blr x1
    ldr x0, [sp, #32]
    bl C_NAME(_Unwind_Resume)
LOCAL(returned):
    ldp x1, x0, [sp, #16]
    blr x1
    ldp x29, x30, [sp], #48
    .cfi_adjust_cfa_offset -48
    .cfi_restore x29
    .cfi_restore x30
#if MAY_SIGN_RETURNS
    hint #29 /* autiasp */
    .cfi_negate_ra_state
#endif
end_call_then

start_relays
/*
 * TARGET replaces a relay's address by its target, in 39 bytes. The relay's `bl` says how many
 * bytes of relays are left, and so where the word after the code is, which leads to the end of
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
place C_NAME(sm_relay_code)
LOCAL(first_relay):
    .rept SM_RELAYS
    bl 1f
    .endr

    /* Any call may destroy x16 and x17. BTI lets `ret`, unlike `br`, land anywhere. */
1:  .cfi_escape VALUE_OF(30, 2 + 39), BREG(30), MINUS_FOUR, TARGET
    adr x16, LOCAL(first_relay) + 4
    sub x16, x30, x16
    adrp x17, PAGE_OF(sm_relays)
    add x17, x17, x16, lsl #2
    ldr x16, [x17, PLACE_IN_PAGE(sm_relays)]
2:  ret x16
place C_NAME(sm_relay_code_end)
    .long C_NAME(sm_relays) + SM_RELAYS * SM_RELAY_STATE_SIZE - 2b
    .cfi_endproc
    function_size stackmap_mark
pointer_to C_NAME(sm_relay_code)
pointer_to C_NAME(sm_relay_code_end)

end_of_file PROTECTIONS
