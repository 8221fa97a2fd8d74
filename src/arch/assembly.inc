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
 *
 * An unwinder knows the frame that catches by its stack pointer, which a relay shares with its
 * caller. So no mark stands for a call that may catch.
 *
 * libgcc reads the return address from the stack again for the expression, and if the thread is
 * blocked, a scan may have taken the mark out by then. So the expression reads it once, and yields
 * it as it is unless a relay's instruction is there.
 */
.macro start_relays
    .text
    .p2align 4
    /* The name that a debugger's backtrace shows. */
    .type stackmap_mark, %function
stackmap_mark:
    .cfi_startproc simple
.endm

/* From DWARF 5, sections 7.7.1 and 7.24. */
#define DEREF 0x06
#define CONST1S 0x09
#define CONST4U(n) 0x0c, (n) & 0xff, (n) >> 8 & 0xff, (n) >> 16 & 0xff, (n) >> 24
#define DUP 0x12
#define OVER 0x14
#define SWAP 0x16
#define MINUS 0x1c
#define PLUS 0x22
#define SHL 0x24
#define SHR 0x25
#define BRANCH_IF(bytes) 0x28, bytes, 0
#define LESS 0x2d
#define DIFFERS 0x2e
#define SKIP(bytes) 0x2f, bytes, 0
#define LIT(n) (0x30 + (n))
#define BREG(n) (0x70 + (n))
#define BREGX 0x92
#define MINUS_FOUR 0x7c

/*
 * Starts the rule that the next so many `bytes` give a register's value. At each start, valgrind
 * warns of operations that it lacks. But it gives up in silence on a stack of over 20 values.
 */
#define FIVE_VALUES LIT(0), LIT(0), LIT(0), LIT(0), LIT(0)
#define VALUE_OF(reg, bytes)                                  \
    0x16, reg, (20 + bytes) & 0x7f | 0x80, (20 + bytes) >> 7, \
        FIVE_VALUES, FIVE_VALUES, FIVE_VALUES, FIVE_VALUES

#define LEFT(bits) CONST1S, bits, SHL
#define RIGHT(bits) CONST1S, bits, SHR
#define SIGN_BIT LIT(1), LIT(31), SHL
/* 18 bytes. Replaces an address by the signed number in the upper 4 of the 8 bytes there. */
#define UPPER_HALF DEREF, RIGHT(32), SIGN_BIT, PLUS, LEFT(32), RIGHT(32), SIGN_BIT, MINUS

/* 16 bytes. Takes an address, and skips unless the `bits` there above `below` are `value`. */
#define SKIP_UNLESS(below, bits, value, bytes) \
    DEREF, LEFT(64 - bits - below), RIGHT(64 - bits), CONST4U(value), DIFFERS, BRANCH_IF(bytes)

/*
 * 19 bytes. The address at which an unwinder stands, where a call leaves that in the register
 * `link`. Most put it back there. LLVM's libunwind keeps it only in its register -1, which no other
 * has, and is known by comparing numbers without their sign.
 */
#define RESUME_ADDRESS(link)                                                           \
    CONST1S, 0xff, LIT(0), LESS, BRANCH_IF(10), BREGX, 0xff, 0xff, 0xff, 0xff, 0x0f, 0, \
        SKIP(2), BREG(link), 0

/* Says that the code needs no executable stack, and keeps to these `protections`. */
.macro end_of_file property, protections
    .ifnb \property
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
    .long \property, 4, \protections, 0
    .endif
    .section .note.GNU-stack, "", %progbits
.endm
