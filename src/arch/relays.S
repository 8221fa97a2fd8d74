/*
 * The relays (relays.h). Relay i jumps to the first word of sm_relays[i], and keeps every register
 * that a callee can return or preserve.
 *
 * To an unwinder a relay is a frame of no size, whose return address is that word. Its unwind data
 * is an expression that finds the word from the relay's own instruction. Unwinders look up the byte
 * before a return address, so the data also covers some padding before the first relay.
 */
#include "arch/assembly.inc"
#include "arch/relays.h"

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
#define PC_RELATIVE_4_BYTES 0x1b

#define LEFT(bits) CONST1S, bits, SHL
#define RIGHT(bits) CONST1S, bits, SHR
#define SIGN_BIT LIT(1), LIT(31), SHL
/* 18 bytes. Replaces an address by the signed number in the upper 4 of the 8 bytes there. */
#define UPPER_HALF DEREF, RIGHT(32), SIGN_BIT, PLUS, LEFT(32), RIGHT(32), SIGN_BIT, MINUS

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

    .text
    .p2align 4
    /* The name that a debugger's backtrace shows. */
    .type stackmap_mark, %function
stackmap_mark:
    .cfi_startproc simple
    .cfi_personality PC_RELATIVE_4_BYTES, sm_relay_personality

#if defined(__x86_64__)

    .cfi_def_cfa %rsp, 0
    /* The jump is 7 bytes, and ends with the distance from its end to the word. */
    .cfi_escape VAL_EXPRESSION, 16, 24, BREG(16), 7, BREG(16), MINUS_ONE, UPPER_HALF, PLUS, DEREF
    .fill 8, 1, 0xcc
label sm_relay_code
    .set number, 0
    .rept SM_RELAYS
    notrack jmp *sm_relays + number * SM_RELAY_STATE_SIZE(%rip)
    int3
    .set number, number + 1
    .endr
label sm_relay_code_end
    .cfi_endproc
    .size stackmap_mark, . - stackmap_mark

label sm_relay_landing_pad
    .cfi_startproc simple
    .cfi_def_cfa %rsp, 0
    .cfi_register 16, %rdx
    endbr64
    push %rdx
    .cfi_def_cfa_offset 8
    .cfi_offset 16, -8
    mov %rax, %rdi
    jmp _Unwind_Resume@PLT
    .cfi_endproc

#elif defined(__aarch64__)

/*
 * x30 plus `adjustment` is the relay's address, perhaps signed. Its `bl` says how many relays are
 * left, and so where the `distance` word is, which leads to the end of sm_relays.
 */
#define RELAY(adjustment) BREG(30), adjustment, LEFT(16), RIGHT(16)                    /* 8 bytes */
#define BYTES_LEFT(adjustment) RELAY(adjustment), DEREF, LEFT(38), RIGHT(36)           /* 15 */
#define LAST_INSTRUCTION(adjustment) RELAY(adjustment), BYTES_LEFT(adjustment), PLUS, LIT(20), PLUS
#define TARGET(adjustment)                                                            \
    VAL_EXPRESSION, 30, 91, LAST_INSTRUCTION(adjustment), LAST_INSTRUCTION(adjustment), \
        UPPER_HALF, PLUS, BYTES_LEFT(adjustment), LEFT(2), MINUS, DEREF

    .cfi_def_cfa sp, 0
    .cfi_escape TARGET(0)
    brk #0
label sm_relay_code
    .rept SM_RELAYS
    bl 1f
    .endr

    /* Any call may destroy x16 and x17. BTI lets `ret`, unlike `br`, land anywhere. */
1:  .cfi_escape TARGET(MINUS_FOUR)
    adr x16, sm_relay_code + SM_RELAY_SIZE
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

label sm_relay_landing_pad
    .cfi_startproc
    .cfi_register x30, x1
    hint #36 /* bti j */
    mov x30, x1
    b _Unwind_Resume
    .cfi_endproc

#endif

    end_of_file
