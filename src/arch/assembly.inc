/* What each assembly file needs. */

.macro branch_target
#if defined(__x86_64__)
    endbr64
#elif defined(__aarch64__)
    hint #34 /* bti c */
#endif
.endm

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

/* Says that the code keeps to the CPU's control-flow protections, and needs no executable stack. */
.macro end_of_file
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
#if defined(__x86_64__)
    .long 0xc0000002, 4, 3, 0 /* IBT, SHSTK */
#elif defined(__aarch64__)
    .long 0xc0000000, 4, 3, 0 /* BTI, PAC */
#endif
    .section .note.GNU-stack, "", %progbits
.endm
