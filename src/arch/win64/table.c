/* x86-64, with Windows' convention. */
#include "arch/convention.h"
#include "arch/x86_64/code.h"

/* LLVM 16 starts a swiftasync function with bts $60, %rbp. Later releases do not. */
static uint8_t read_prologue(const uint8_t *code, size_t size)
{
    return size >= 5 && memcmp(code, "\x48\x0f\xba\xed\x3c", 5) == 0 ? SM_PROLOGUE_IS_MISCOMPILED
                                                                     : 0;
}

/* clang-format off */
#define REGISTERS(X) \
    X(0, 6, "rbp")     X(1, 3, "rbx")     X(2, 12, "r12")    X(3, 13, "r13")    X(4, 14, "r14") \
    X(5, 15, "r15")    X(6, 4, "rsi")     X(7, 5, "rdi")     X(8, 23, "xmm6")   X(9, 24, "xmm7") \
    X(10, 25, "xmm8")  X(11, 26, "xmm9")  X(12, 27, "xmm10") X(13, 28, "xmm11") X(14, 29, "xmm12") \
    X(15, 30, "xmm13") X(16, 31, "xmm14") X(17, 32, "xmm15") X(18, 0, "rax")    X(19, 1, "rdx") \
    X(20, 2, "rcx")    X(21, 8, "r8")     X(22, 9, "r9")     X(23, 10, "r10")   X(24, 11, "r11") \
    X(25, 7, "rsp")    X(26, 16, "rip")
/* clang-format on */

/* As masks of the columns above. */
enum {
    RSI = 1 << 6,
    RDI = 1 << 7,
    XMM = 0x3ff << 8,
};

static const sm_convention conventions[] = {
    {"fastcc", 8, .may_pop = true},
    {"ghccc", 10, .may_pop = true, .destroys = SM_EVERY_COLUMN},
    {"HiPE", 11, .may_pop = true, .destroys = SM_EVERY_COLUMN},
    {"preserve_mostcc", 14, .may_destroy = XMM}, /* In LLVM 16. */
    {"cxx_fast_tlscc", 17, .destroys = RDI | XMM},
    {"tailcc", 18, .may_pop = true},
    {"cfguard_checkcc", 19, .destroys = SM_EVERY_COLUMN},
    {"swifttailcc", 20, .may_pop = true, .destroys = SM_R13 | SM_R14},
    {"preserve_nonecc", 21, .destroys = SM_EVERY_COLUMN & ~(uint32_t)SM_RBP},
    {"intel_ocl_bicc", 77, .may_destroy = RSI | RDI | XMM}, /* Without AVX. */
    {"x86_64_sysvcc", 78, .destroys = RSI | RDI | XMM},
    {"hhvmcc", 81, .may_pop = true, .may_destroy = SM_EVERY_COLUMN & ~(uint32_t)SM_R12},
    {"x86_regcallcc", 92, .may_pop = true, .destroys = RSI | RDI,
     .may_destroy = SM_R12 | SM_R13 | SM_R14 | SM_R15 | XMM},
    {0},
};

const sm_arch sm_arch_win64 = {.name = "Windows x64",
                               .column_count = 27,
                               .preserved_count = 18,
                               .root_count = 8,
                               .sp_column = 25,
                               .ra_column = 26,
                               .call_pushes = 8,
                               .saves_whole_vectors = true,
                               .conventions = conventions,
                               .read_prologue = read_prologue,
                               .ends_with_call = sm_x86_ends_with_call,
                               .padding_after_call = sm_x86_nop_after_call,
                               .read_call = sm_x86_read_call,
                               .call_sign = {0, 0xe8},
                               .slot_of_stub = sm_x86_slot_of_stub,
                               REGISTERS(SM_REGISTER_ROW)};
