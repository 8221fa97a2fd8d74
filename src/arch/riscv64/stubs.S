/* The stubs (arch/native.h) and relays (arch/relays.h) of RISC-V 64. */
#include "arch/riscv64/capture.inc"

    hidden C_NAME(sm_capture)
function C_NAME(sm_capture)
    save_context
    mv a2, a0
    mv a0, sp
    jalr a2
    load_context
end_function C_NAME(sm_capture)

function C_NAME(sm_enter)
    grow 16
    save sd, ra, 8
    mv a2, a0
    mv a0, a1
    jalr a2
place C_NAME(sm_enter_return)
    load ld, ra, 8
    grow -16
end_function C_NAME(sm_enter)
pointer_to C_NAME(sm_enter_return)

/* A walk finds the older context at the top of this frame. */
function C_NAME(sm_reenter)
    grow 16
    save sd, ra, 8
    sd a0, 0(sp)
    mv a0, a2
    jalr a1
place C_NAME(sm_reenter_return)
    load ld, ra, 8
    grow -16
end_function C_NAME(sm_reenter)
pointer_to C_NAME(sm_reenter_return)

/* The table of call sites holds distances, which the linker must not shorten. */
    .option push
    .option norelax
start_call_then
    grow 32
    save sd, ra, 24
    sd a2, 0(sp)
    sd a3, 8(sp)
    mv a2, a0
    mv a0, a1
LOCAL(call):
    jalr a2
    j LOCAL(returned)
LOCAL(thrown):
    sd a0, 16(sp)
    ld a1, 0(sp)
    ld a0, 8(sp)
    jalr a1
    ld a0, 16(sp)
    call _Unwind_Resume@plt
LOCAL(returned):
    ld a1, 0(sp)
    ld a0, 8(sp)
    jalr a1
    load ld, ra, 24
    grow -32
end_call_then

/* 21 bytes. Replaces a relay's address by its target, to which its second word is the distance. */
#define TARGET DUP, UPPER_HALF, PLUS, DEREF
#define JAL_T1 0x36f /* No compiler links through t1. */

start_relays
    .option norvc
    .cfi_def_cfa sp, 0
    .cfi_escape VALUE_OF(1, 19 + 17 + 21), RESUME_ADDRESS(1), DUP, \
        SKIP_UNLESS(0, 12, JAL_T1, 21), TARGET
    .fill 2, 4, 0
place C_NAME(sm_relay_code)
    .set .Lnumber, 0
    .rept SM_RELAYS
    jal t1, 1f
    .long sm_relays + .Lnumber * SM_RELAY_STATE_SIZE + 4 - .
    .set .Lnumber, .Lnumber + 1
    .endr

    /* Any call may destroy ra and t1. */
1:  .cfi_escape VALUE_OF(1, 2 + 21), BREG(6), MINUS_FOUR, TARGET
    lw ra, 0(t1)
    add ra, ra, t1
    ld t1, -4(ra)
    .cfi_register ra, t1
    jr t1
place C_NAME(sm_relay_code_end)
    .cfi_endproc
    function_size stackmap_mark
pointer_to C_NAME(sm_relay_code)
pointer_to C_NAME(sm_relay_code_end)
    .option pop

end_of_file PROTECTIONS
