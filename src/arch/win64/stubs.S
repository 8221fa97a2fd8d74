/* The stubs (arch/native.h) of Windows x64. */
#include "arch/win64/capture.inc"

function sm_capture
    save_context
    xchg %rax, %rcx
    call *%rax
    load_context
end_function FRAME

/* Windows takes an instruction that could end a function for its epilogue, hence each nop. */
function sm_enter
    grow 40
    .seh_endprologue
    mov %rcx, %rax
    mov %rdx, %rcx
    call *%rax
pointer_here sm_enter_return
    nop
end_function 40

/* A walk finds the older context above the callee's home area. */
function sm_reenter
    grow 40
    .seh_endprologue
    mov %rcx, 32(%rsp)
    mov %r8, %rcx
    call *%rdx
pointer_here sm_reenter_return
    nop
end_function 40

function sm_call_then
    grow 56
    .seh_endprologue
    .seh_handler sm_then_on_unwind, @unwind
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rcx, %rax
    mov %rdx, %rcx
    call *%rax
    mov 32(%rsp), %rax
    mov 40(%rsp), %rcx
    movq $0, 32(%rsp)
    call *%rax
    nop
end_function 56

/* Windows calls this for any compiler's exception, and for longjmp. %rdx is sm_call_then's sp. */
function sm_then_on_unwind
    grow 40
    .seh_endprologue
    xor %eax, %eax
    xchg %rax, 32(%rdx)
    test %rax, %rax
    jz 1f
    mov 40(%rdx), %rcx
    call *%rax
1:  mov $1, %eax /* ExceptionContinueSearch */
end_function 40

/* Windows' unwind data cannot describe a relay, so none is ever used. */
pointer_here sm_relay_code
    .fill SM_RELAYS, 1, 0xcc
pointer_here sm_relay_code_end
