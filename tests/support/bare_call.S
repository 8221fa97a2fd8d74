    .text
    .globl bare_call
#ifdef __ELF__
    .type bare_call, %function
#endif
bare_call:
#if defined(_WIN64)
    sub $40, %rsp
    mov %rcx, %rax
    mov %rdx, %rcx
    call *%rax
    add $40, %rsp
#elif defined(__riscv)
    addi sp, sp, -16
    sd ra, 8(sp)
    mv a2, a0
    mv a0, a1
    jalr a2
    ld ra, 8(sp)
    addi sp, sp, 16
#elif defined(__x86_64__)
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
#ifdef __ELF__
    .size bare_call, . - bare_call

    .section .note.GNU-stack, "", %progbits
#endif
