/* x86-64, System V psABI. */
#include "arch/convention.h"
#include "base/reader.h"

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

/* The 4 bytes that end an instruction of `length` bytes count from its end. */
static uint64_t relative_target(const uint8_t *code, size_t length, uint64_t address)
{
    return address + length + (uint64_t)(int32_t)sm_load(code + length - 4, 4, false);
}

static sm_named_call read_call(const uint8_t *code, size_t size, uint64_t address)
{
    if (size >= 5 && code[0] == 0xe8)
        return (sm_named_call){relative_target(code, 5, address), 5, 1, false};
    if (size >= 6 && code[0] == 0xff && code[1] == 0x15)
        return (sm_named_call){relative_target(code, 6, address), 6, 2, true};
    return (sm_named_call){0};
}

/* The jump may follow an endbr64, mold's move of the stub's number, and a bnd prefix. */
static uint64_t slot_of_stub(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = size >= 4 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += at + 2 <= size && code[at] == 0x41 && code[at + 1] == 0xbb ? 6 : 0;
    at += at < size && code[at] == 0xf2;
    return at + 6 <= size && code[at] == 0xff && code[at + 1] == 0x25
               ? relative_target(code, at + 6, address)
               : 0;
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

#define STARTS_WITH(code, size, bytes) \
    ((size) >= sizeof(bytes) - 1 && memcmp(code, bytes, sizeof(bytes) - 1) == 0)

static uint8_t read_prologue(const uint8_t *code, size_t size)
{
    uint8_t found = 0;
    for (; size; code++, size--) {
        /* push %rbp; mov %rsp, %rbp */
        if (STARTS_WITH(code, size, "\x55\x48\x89\xe5"))
            return 0;
        /* bts $60, %rbp */
        if (STARTS_WITH(code, size, "\x48\x0f\xba\xed\x3c"))
            found = SM_PROLOGUE_TAGS_FP;
        /* push %rbp; push %r14 or push $0; lea 8(%rsp), %rbp */
        if (STARTS_WITH(code, size, "\x55\x41\x56\x48\x8d\x6c\x24\x08") ||
            STARTS_WITH(code, size, "\x55\x6a\x00\x48\x8d\x6c\x24\x08"))
            return found | SM_PROLOGUE_HIDES_CONTEXT;
    }
    return 0;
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

/* As masks of the columns above. */
enum {
    RBP = 1 << 0,
    RBX = 1 << 1,
    R12 = 1 << 2,
    R13 = 1 << 3,
    R14 = 1 << 4,
    R15 = 1 << 5,
};

/* Those that pop, other than the two tail conventions, do so only under -tailcallopt. */
static const sm_convention conventions[] = {
    {"fastcc", 8, .may_pop = true},
    {"ghccc", 10, .may_pop = true, .destroys = SM_EVERY_COLUMN},
    {"HiPE", 11, .may_pop = true, .destroys = SM_EVERY_COLUMN},
    {"tailcc", 18, .may_pop = true},
    {"cfguard_checkcc", 19, .destroys = SM_EVERY_COLUMN}, /* It saves only 32-bit halves. */
    {"swifttailcc", 20, .may_pop = true, .destroys = R13 | R14},
    {"preserve_nonecc", 21, .destroys = RBX | R12 | R13 | R14 | R15},
    {"intel_ocl_bicc", 77, .may_destroy = RBP | R12 | R13},     /* With AVX-512. */
    {"hhvmcc", 81, .may_destroy = RBP | RBX | R13 | R14 | R15}, /* In LLVM 16. */
    {"x86_regcallcc", 92, .may_pop = true, .may_destroy = R12 | R13 | R14 | R15}, /* Arguments. */
    {0},
};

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
    .context_size = 64,
    .pushes_arguments = true,
    .conventions = conventions,
    .read_prologue = read_prologue,
    .ends_with_call = ends_with_call,
    .ends_with_syscall = ends_with_syscall,
    .read_call = read_call,
    .call_sign = {0, 0xe8},
    .slot_of_stub = slot_of_stub,
    .reserves_before_push = reserves_before_push,
    .starts_context_trampoline = starts_context_trampoline,
    .kernel_registers = {27, 16, {15, 14, 13, 12, 6,  3, 11, 10, 9,  8,  0,  2,  1, 4,
                                  5,  -1, 16, -1, -1, 7, -1, -1, -1, -1, -1, -1, -1}},
    .signal_info_at = 304,
    .fault_address_at = 216,
    REGISTERS(SM_REGISTER_ROW)};
