    .text
    .globl bare_call
    .type bare_call, %function
bare_call:
#if defined(__x86_64__)
    push %rax
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    pop %rax
#else
    hint #34 /* bti c */
    stp x29, x30, [sp, #-16]!
    mov x2, x0
    mov x0, x1
    blr x2
    ldp x29, x30, [sp], #16
#endif
    ret
    .size bare_call, . - bare_call

    .section .note.GNU-stack, "", %progbits
