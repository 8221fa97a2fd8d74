/*
 * sm_call_then (native.h). C's `cleanup` attribute would do, but only under -fexceptions, and the
 * world must be right however it was compiled.
 */
#include "arch/assembly.inc"

#define INDIRECT_PC_RELATIVE 0x9b
#define PC_RELATIVE 0x1b
#define OMITTED 0xff
#define ULEB128 0x01

    .hidden sm_call_then
function sm_call_then
    .cfi_personality INDIRECT_PC_RELATIVE, .Lc_personality
    .cfi_lsda PC_RELATIVE, .Lcall_sites

#if defined(__x86_64__)

    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdx, (%rsp)
    mov %rcx, 8(%rsp)
    mov %rdi, %rax
    mov %rsi, %rdi
.Lcall:
    call *%rax
    jmp .Lreturned
.Lthrown:
    endbr64
    mov %rax, 16(%rsp)
    mov 8(%rsp), %rdi
    call *(%rsp)
    mov 16(%rsp), %rdi
    call _Unwind_Resume@PLT
.Lreturned:
    mov 8(%rsp), %rdi
    call *(%rsp)
    add $24, %rsp
    .cfi_adjust_cfa_offset -24

#elif defined(__aarch64__)

    hint #25 /* paciasp */
    .cfi_negate_ra_state
    stp x29, x30, [sp, #-48]!
    .cfi_adjust_cfa_offset 48
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x2, x3, [sp, #16]
    mov x2, x0
    mov x0, x1
.Lcall:
    blr x2
    b .Lreturned
.Lthrown:
    hint #36 /* bti j */
    str x0, [sp, #32]
    ldp x1, x0, [sp, #16]
    blr x1
    ldr x0, [sp, #32]
    bl _Unwind_Resume
.Lreturned:
    ldp x1, x0, [sp, #16]
    blr x1
    ldp x29, x30, [sp], #48
    .cfi_adjust_cfa_offset -48
    .cfi_restore x29
    .cfi_restore x30
    hint #29 /* autiasp */
    .cfi_negate_ra_state

#endif

end_function sm_call_then

    /* One call site: its start, its length, its landing pad, and no action but the clean-up. */
    .section .gcc_except_table, "a", %progbits
.Lcall_sites:
    .byte OMITTED, OMITTED, ULEB128, 4
    .uleb128 .Lcall - sm_call_then, .Lthrown - .Lcall, .Lthrown - sm_call_then, 0

    .section .data.rel.ro, "aw", %progbits
    .p2align 3
.Lc_personality:
    .quad __gcc_personality_v0

    end_of_file
