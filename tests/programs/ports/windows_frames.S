/* Bridges (bridges.h) whose unwind data no compiler here writes. Each overwrites what it saves. */

.macro call_callee
    mov %rcx, %rax
    mov %rdx, %rcx
    mov %r8, %rdx
    call *%rax
    nop
.endm

/* Microsoft's compiler saves some registers late, in a part whose row is chained to the first. */
    .text
    .globl through_chain
through_chain:
    mov %rbx, 8(%rsp)
    push %rdi
.Lpushed:
    sub $64, %rsp
.Lallocated:
    mov $-1, %rbx
    mov $-1, %rdi
.Lsecond:
    mov %rsi, 32(%rsp)
.Lsaved_rsi:
    mov %r12, 40(%rsp)
.Lsaved_r12:
    movups %xmm6, 48(%rsp)
.Lsaved_xmm6:
    mov $-1, %rsi
    mov $-1, %r12
.Lthird:
    call_callee
    mov 32(%rsp), %rsi
    mov 40(%rsp), %r12
    movups 48(%rsp), %xmm6
    mov 80(%rsp), %rbx
    add $64, %rsp
    pop %rdi
    ret
.Lend:

    .section .xdata, "dr"
    .p2align 2
.Lfirst_list: /* Version 2, with an epilogue's two slots. */
    .byte 2, .Lallocated - through_chain, 6, 0
    .byte 2, 0x16, 0, 0x06
    .byte .Lallocated - through_chain, 0x34, 10, 0
    .byte .Lallocated - through_chain, 0x72
    .byte .Lpushed - through_chain, 0x70
.Lsecond_list:
    .byte 1 | 4 << 3, .Lsaved_xmm6 - .Lsecond, 7, 0
    .byte .Lsaved_xmm6 - .Lsecond, 0x68, 3, 0
    .byte .Lsaved_r12 - .Lsecond, 0xc5, 40, 0, 0, 0
    .byte .Lsaved_rsi - .Lsecond, 0x64, 4, 0, 0, 0
    .rva through_chain, .Lsecond, .Lfirst_list
.Lthird_list:
    .byte 1 | 4 << 3, 0, 0, 0
    .rva .Lsecond, .Lthird, .Lsecond_list

    .section .pdata, "dr"
    .rva through_chain, .Lsecond, .Lfirst_list
    .rva .Lsecond, .Lthird, .Lsecond_list
    .rva .Lthird, .Lend, .Lthird_list

/* Its frame pointer is not rbp, points into mid-frame, and is what its saves count from. */
    .text
    .globl through_r13
through_r13:
    .seh_proc through_r13
    push %r13
    .seh_pushreg %r13
    sub $96, %rsp
    .seh_stackalloc 96
    lea 48(%rsp), %r13
    .seh_setframe %r13, 48
    mov %rsi, 8(%r13)
    .seh_savereg %rsi, 56
    .seh_endprologue
    mov $-1, %rsi
    sub $320, %rsp
    call_callee
    mov 8(%r13), %rsi
    lea 48(%r13), %rsp
    pop %r13
    ret
    .seh_endproc

/* As Windows' own dispatchers of exceptions and callbacks are described. */
    .globl through_machine_frame
through_machine_frame:
    .seh_proc through_machine_frame
    .seh_pushframe
    sub $40, %rsp
    .seh_stackalloc 40
    .seh_endprologue
    call_callee
    add $40, %rsp
    ret
    .seh_endproc

/* The map's pieces, with zeroes between them. */
    .section .llvm_stackmaps$a, "dr"
    .fill 24, 1, 0
    .section .llvm_stackmaps$z, "dr"
    .byte 0
