/* x86-64, System V psABI. */
#include "arch/arch.h"

#include <elf.h>
#include <string.h>

#define BREAKPOINT 0xcc

/* The length of the operand that starts with the ModRM byte at `at`, with `left` bytes to read. */
static size_t operand_length(const uint8_t *at, size_t left)
{
    unsigned mod = at[0] >> 6;
    unsigned rm = at[0] & 7;
    if (mod == 3)
        return 1;
    size_t length = rm == 4 ? 2 : 1;
    unsigned base = rm == 4 && left > 1 ? at[1] & 7 : rm;
    if (mod == 1)
        return length + 1;
    return mod == 2 || base == 5 ? length + 4 : length;
}

static bool ends_with_call(const uint8_t *code, size_t size)
{
    const uint8_t *end = code + size;
    if ((size >= 5 && (end[-5] == 0xe8 || end[-5] == BREAKPOINT)) || (size >= 1 && end[-1] == 0x90))
        return true;

    for (size_t length = 1; length <= 6 && length < size; length++) {
        const uint8_t *operand = end - length;
        unsigned extension = operand[0] >> 3 & 7;
        bool call = (operand[-1] == 0xff || operand[-1] == BREAKPOINT) && extension == 2;
        bool nop = length + 1 < size && operand[-2] == 0x0f && operand[-1] == 0x1f;
        if ((call || nop) && operand_length(operand, length) == length)
            return true;
    }
    return false;
}

static bool ends_with_syscall(const uint8_t *code, size_t size)
{
    return size >= 2 && code[size - 2] == 0x0f && code[size - 1] == 0x05;
}

/* sub $N, %rsp with an 8-bit or a 32-bit N, then push %rbp. */
static bool reserves_before_push(const uint8_t *code, size_t size)
{
    return size >= 5 && code[size - 1] == 0x55 &&
           (memcmp(code + size - 5, "\x48\x83\xec", 3) == 0 ||
            (size >= 8 && memcmp(code + size - 8, "\x48\x81\xec", 3) == 0));
}

/* Perhaps endbr64, then mov %rbx, %rsp. */
static bool starts_context_trampoline(const uint8_t *code, size_t size)
{
    size_t pad = size >= 4 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    return size >= pad + 3 && memcmp(code + pad, "\x48\x89\xdc", 3) == 0;
}

/* clang-format off */
#define REGISTERS(X) \
    X(0, 6, "rbp")   X(1, 3, "rbx")   X(2, 12, "r12")  X(3, 13, "r13") X(4, 14, "r14") \
    X(5, 15, "r15")  X(6, 0, "rax")   X(7, 1, "rdx")   X(8, 2, "rcx")  X(9, 4, "rsi")  \
    X(10, 5, "rdi")  X(11, 8, "r8")   X(12, 9, "r9")   X(13, 10, "r10") X(14, 11, "r11") \
    X(15, 7, "rsp")  X(16, 16, "rip")
/* clang-format on */

const sm_arch sm_arch_x86_64 = {
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .column_count = 17,
    .preserved_count = 6,
    .root_count = 6,
    .sp_column = 15,
    .ra_column = 16,
    .call_pushes = 8,
    .syscall_size = 2,
    .ends_with_call = ends_with_call,
    .ends_with_syscall = ends_with_syscall,
    .reserves_before_push = reserves_before_push,
    .starts_context_trampoline = starts_context_trampoline,
    .kernel_registers = {27, 16, {15, 14, 13, 12, 6,  3, 11, 10, 9,  8,  0,  2,  1, 4,
                                  5,  -1, 16, -1, -1, 7, -1, -1, -1, -1, -1, -1, -1}},
    REGISTERS(SM_REGISTER_ROW)};
