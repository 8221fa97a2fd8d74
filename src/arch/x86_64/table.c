/* x86-64, System V psABI. */
#include "arch/convention.h"
#include "arch/x86_64/code.h"

/* sub $N, %rsp with an 8-bit or a 32-bit N, then push %rbp. */
static bool reserves_before_push(const uint8_t *code, size_t size)
{
    return size >= 5 && code[size - 1] == 0x55 &&
           (memcmp(code + size - 5, "\x48\x83\xec", 3) == 0 ||
            (size >= 8 && memcmp(code + size - 8, "\x48\x81\xec", 3) == 0));
}

/* clang-format off */
#define REGISTERS(X) \
    X(0, 6, "rbp")   X(1, 3, "rbx")   X(2, 12, "r12")  X(3, 13, "r13") X(4, 14, "r14") \
    X(5, 15, "r15")  X(6, 0, "rax")   X(7, 1, "rdx")   X(8, 2, "rcx")  X(9, 4, "rsi")  \
    X(10, 5, "rdi")  X(11, 8, "r8")   X(12, 9, "r9")   X(13, 10, "r10") X(14, 11, "r11") \
    X(15, 7, "rsp")  X(16, 16, "rip")
/* clang-format on */

/* Those that pop, other than the two tail conventions, do so only under -tailcallopt. */
static const sm_convention conventions[] = {
    {"fastcc", 8, .may_pop = true},
    {"ghccc", 10, .may_pop = true, .destroys = SM_EVERY_COLUMN},
    {"HiPE", 11, .may_pop = true, .destroys = SM_EVERY_COLUMN},
    {"tailcc", 18, .may_pop = true},
    {"cfguard_checkcc", 19, .destroys = SM_EVERY_COLUMN}, /* It saves only 32-bit halves. */
    {"swifttailcc", 20, .may_pop = true, .destroys = SM_R13 | SM_R14},
    {"preserve_nonecc", 21, .destroys = SM_RBX | SM_R12 | SM_R13 | SM_R14 | SM_R15},
    {"intel_ocl_bicc", 77, .may_destroy = SM_RBP | SM_R12 | SM_R13}, /* With AVX-512. */
    {"hhvmcc", 81, .may_pop = true,
     .may_destroy = SM_RBP | SM_RBX | SM_R13 | SM_R14 | SM_R15}, /* In LLVM 16. */
    {"x86_regcallcc", 92, .may_pop = true,
     .may_destroy = SM_R12 | SM_R13 | SM_R14 | SM_R15}, /* Arguments. */
    {0},
};

const sm_arch sm_arch_x86_64 = {.name = "x86-64",
                                .column_count = 17,
                                .preserved_count = 6,
                                .root_count = 6,
                                .sp_column = 15,
                                .ra_column = 16,
                                .call_pushes = 8,
                                .context_size = 64,
                                .pushes_arguments = true,
                                .fp_points_to_saved_fp = true,
                                .conventions = conventions,
                                .read_prologue = sm_x86_read_prologue,
                                .ends_with_call = sm_x86_ends_with_call,
                                .read_call = sm_x86_read_call,
                                .call_sign = {0, 0xe8},
                                .slot_of_stub = sm_x86_slot_of_stub,
                                .reserves_before_push = reserves_before_push,
                                REGISTERS(SM_REGISTER_ROW)};
