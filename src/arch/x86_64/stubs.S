/* The stubs (arch/native.h) and relays (arch/relays.h) of x86-64. */
#include "arch/x86_64/capture.inc"

    hidden C_NAME(sm_capture)
function C_NAME(sm_capture)
    save_context
    mov %rdi, %rax
    mov %rsp, %rdi
    call *%rax
    load_context
end_function C_NAME(sm_capture)

function C_NAME(sm_enter)
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
place C_NAME(sm_enter_return)
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
end_function C_NAME(sm_enter)
pointer_to C_NAME(sm_enter_return)

/* A walk finds the older context at the top of this frame. */
function C_NAME(sm_reenter)
    push %rdi
    .cfi_adjust_cfa_offset 8
    mov %rdx, %rdi
    call *%rsi
place C_NAME(sm_reenter_return)
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
end_function C_NAME(sm_reenter)
pointer_to C_NAME(sm_reenter_return)

start_call_then
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdx, (%rsp)
    mov %rcx, 8(%rsp)
    mov %rdi, %rax
    mov %rsi, %rdi
LOCAL(call):
    call *%rax
    jmp LOCAL(returned)
LOCAL(thrown):
    endbr64
    mov %rax, 16(%rsp)
    mov 8(%rsp), %rdi
    call *(%rsp)
    mov 16(%rsp), %rdi
    call IMPORTED(_Unwind_Resume)
LOCAL(returned):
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
place C_NAME(sm_relay_code)
    .set LOCAL(number), 0
    .rept SM_RELAYS
    notrack jmp *C_NAME(sm_relays) + LOCAL(number) * SM_RELAY_STATE_SIZE(%rip)
    int3
    .set LOCAL(number), LOCAL(number) + 1
    .endr
place C_NAME(sm_relay_code_end)
    .cfi_endproc
    function_size stackmap_mark
pointer_to C_NAME(sm_relay_code)
pointer_to C_NAME(sm_relay_code_end)

end_of_file PROTECTIONS
