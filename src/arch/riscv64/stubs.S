/* The stubs (arch/native.h) and relays (arch/relays.h) of RISC-V 64. */
#include "arch/assembly.inc"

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

function sm_scan
    save_context
    mv a4, a3
    mv a3, a2
    mv a2, a1
    mv a1, sp
    call sm_scan_captured
    load_context
end_function sm_scan

function sm_scan_with
    beqz a1, 1f
    tail sm_scan_parked_with
1:  save_context
    mv a1, sp
    call sm_scan_captured_with
    load_context
end_function sm_scan_with

function sm_park
    save_context
    mv a2, sp
    call sm_park_captured
label sm_park_return
    load_context
end_function sm_park

    .hidden sm_capture
function sm_capture
    save_context
    mv a2, a0
    mv a0, sp
    jalr a2
    load_context
end_function sm_capture

function sm_enter
    grow 16
    save sd, ra, 8
    mv a2, a0
    mv a0, a1
    jalr a2
label sm_enter_return
    load ld, ra, 8
    grow -16
end_function sm_enter

/* A walk finds the older context at the top of this frame. */
function sm_reenter
    grow 16
    save sd, ra, 8
    sd a0, 0(sp)
    mv a0, a2
    jalr a1
label sm_reenter_return
    load ld, ra, 8
    grow -16
end_function sm_reenter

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
.Lcall:
    jalr a2
    j .Lreturned
.Lthrown:
    sd a0, 16(sp)
    ld a1, 0(sp)
    ld a0, 8(sp)
    jalr a1
    ld a0, 16(sp)
    call _Unwind_Resume@plt
.Lreturned:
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
label sm_relay_code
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
label sm_relay_code_end
    .cfi_endproc
    .size stackmap_mark, . - stackmap_mark
    .option pop

end_of_file
