/* What the stubs of each ELF port need. The port defines `branch_target`, which starts a function. */
#include "arch/relays.h"

.macro function name
    .text
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    branch_target
.endm

.macro end_function name
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

/* An address that the library's C can see, and nothing else. */
.macro label name
    .globl \name
    .hidden \name
\name:
.endm

#define INDIRECT_PC_RELATIVE 0x9b
#define PC_RELATIVE 0x1b
#define OMITTED 0xff
#define FOUR_BYTES 0x03

/*
 * Between these two stand sm_call_then's instructions, with the labels .Lcall and .Lthrown. C's
 * `cleanup` attribute would do, but only under -fexceptions, and the world must be right however it
 * was compiled.
 */
.macro start_call_then
    .hidden sm_call_then
function sm_call_then
    .cfi_personality INDIRECT_PC_RELATIVE, .Lc_personality
    .cfi_lsda PC_RELATIVE, .Lcall_sites
.endm

.macro end_call_then
end_function sm_call_then
    /* One call site: its start, its length, its landing pad, and no action but the clean-up. */
    .section .gcc_except_table, "a", %progbits
.Lcall_sites:
    .byte OMITTED, OMITTED, FOUR_BYTES, 13
    .long .Lcall - sm_call_then, .Lthrown - .Lcall, .Lthrown - sm_call_then
    .byte 0

    .section .data.rel.ro, "aw", %progbits
    .p2align 3
.Lc_personality:
    .quad __gcc_personality_v0
.endm

/*
 * To an unwinder a relay is a frame of no size, whose return address is its target. Its unwind data
 * is an expression that finds the target from the relay's own instruction. Unwinders look up the
 * byte before a return address, so the data also covers some padding before the first relay.
 */
.macro start_relays
    .text
    .p2align 4
    /* The name that a debugger's backtrace shows. */
    .type stackmap_mark, %function
stackmap_mark:
    .cfi_startproc simple
    .cfi_personality PC_RELATIVE, sm_relay_personality
.endm

/* From DWARF 5, sections 7.7.1 and 7.24. Valgrind warns of most other operations. */
#define DEREF 0x06
#define CONST1S 0x09
#define MINUS 0x1c
#define PLUS 0x22
#define SHL 0x24
#define SHR 0x25
#define LIT(n) (0x30 + (n))
#define BREG(n) (0x70 + (n))
#define MINUS_ONE 0x7f
#define MINUS_FOUR 0x7c
#define VAL_EXPRESSION 0x16

#define LEFT(bits) CONST1S, bits, SHL
#define RIGHT(bits) CONST1S, bits, SHR
#define SIGN_BIT LIT(1), LIT(31), SHL
/* 18 bytes. Replaces an address by the signed number in the upper 4 of the 8 bytes there. */
#define UPPER_HALF DEREF, RIGHT(32), SIGN_BIT, PLUS, LEFT(32), RIGHT(32), SIGN_BIT, MINUS

/* Says that the code needs no executable stack, and keeps to the protections of this `property`. */
.macro end_of_file property
    .ifnb \property
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
    .long \property, 4, 3, 0
    .endif
    .section .note.GNU-stack, "", %progbits
.endm
