/*
 * What the stubs need on each port with DWARF's unwind data. The port defines `branch_target`, which
 * starts a function. A macro is given a name as the assembler spells it.
 */
#ifndef SM_ARCH_ASSEMBLY_INC
#define SM_ARCH_ASSEMBLY_INC

#include "arch/relays.h"

#ifdef __ELF__
#include "arch/elf.inc"
#else
#include "arch/mach_o.inc"
#endif

.macro function name
    .text
    .globl \name
    function_type \name
    .p2align 4
\name:
    .cfi_startproc
    branch_target
.endm

.macro end_function name
    ret
    .cfi_endproc
    function_size \name
.endm

/*
 * Mach-O's linkers would cut a function at a symbol. So C knows a place inside one by a constant
 * that points there, which is defined after the function's end.
 */
.macro place name
LOCAL(at)\name:
.endm

.macro pointer_to name
    start_pointers
    .p2align 3
    .globl \name
    hidden \name
\name:
    .quad LOCAL(at)\name
    .popsection
.endm

#define OMITTED 0xff
#define FOUR_BYTES 0x03

/*
 * Between these two stand sm_call_then's instructions, with the local labels `call` and `thrown`.
 * C's `cleanup` attribute would do, but only under -fexceptions, and the world must be right however
 * it was compiled.
 */
.macro start_call_then
    hidden C_NAME(sm_call_then)
function C_NAME(sm_call_then)
    c_personality LOCAL(call_sites)
.endm

.macro end_call_then
end_function C_NAME(sm_call_then)
    /* One call site: its start, its length, its landing pad, and no action but the clean-up. */
    start_call_sites
LOCAL(call_sites):
    .byte OMITTED, OMITTED, FOUR_BYTES, 13
    .long LOCAL(call) - C_NAME(sm_call_then), LOCAL(thrown) - LOCAL(call)
    .long LOCAL(thrown) - C_NAME(sm_call_then)
    .byte 0
    .popsection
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
    function_type stackmap_mark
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

#endif
