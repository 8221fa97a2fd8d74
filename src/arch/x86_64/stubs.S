/* The stubs (arch/native.h) and relays (arch/relays.h) of x86-64. */
#include "arch/assembly.inc"

.macro branch_target
    endbr64
.endm

/* Leaves the context at %rsp. */
.macro save_context
    .irp reg, r15, r14, r13, r12, rbx, rbp
    push %\reg
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\reg, 0
    .endr
    lea -8(%rsp), %rax
    push %rax
    .cfi_adjust_cfa_offset 8
.endm

.macro load_context
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    .irp reg, rbp, rbx, r12, r13, r14, r15
    pop %\reg
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\reg
    .endr
.endm

function sm_scan
    save_context
    mov %rcx, %r8
    mov %rdx, %rcx
    mov %rsi, %rdx
    mov %rsp, %rsi
    call sm_scan_captured
    load_context
end_function sm_scan

function sm_scan_with
    test %rsi, %rsi
    jnz sm_scan_parked_with
    save_context
    mov %rsp, %rsi
    call sm_scan_captured_with
    load_context
end_function sm_scan_with

function sm_park
    save_context
    mov %rsp, %rdx
    call sm_park_captured
label sm_park_return
    load_context
end_function sm_park

    .hidden sm_capture
function sm_capture
    save_context
    mov %rdi, %rax
    mov %rsp, %rdi
    call *%rax
    load_context
end_function sm_capture

function sm_enter
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
label sm_enter_return
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
end_function sm_enter

/* A walk finds the older context at the top of this frame. */
function sm_reenter
    push %rdi
    .cfi_adjust_cfa_offset 8
    mov %rdx, %rdi
    call *%rsi
label sm_reenter_return
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
end_function sm_reenter

start_call_then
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
end_call_then

start_relays
    .cfi_def_cfa %rsp, 0
    /* The jump is 7 bytes, and ends with the distance from its end to the word. */
    .cfi_escape VALUE_OF(16, 3 + 16 + 26), BREG(16), 0, DUP, SKIP_UNLESS(0, 24, 0x25ff3e, 26), \
        DUP, LIT(7), PLUS, SWAP, LIT(1), MINUS, UPPER_HALF, PLUS, DEREF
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

end_of_file 0xc0000002, 3 /* IBT, SHSTK */
