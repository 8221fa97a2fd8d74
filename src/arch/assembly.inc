/* What each assembly file needs. */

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
