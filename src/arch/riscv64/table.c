/* RISC-V 64, LP64D. An instruction has 4 bytes if its lowest two bits are set, and otherwise 2. */
#include "arch/convention.h"
#include "base/reader.h"

/* The low 12 bits: an opcode, and the register that gets the result. */
enum {
    JAL_RA = 0x0ef,
    JALR_RA = 0x0e7,
    AUIPC_RA = 0x097,
    AUIPC_T3 = 0xe17,
    LOAD_T3 = 0xe03,
};

static uint32_t last_bytes(const uint8_t *code, size_t size, size_t count)
{
    return size >= count ? (uint32_t)sm_load(code + size - count, count, false) : 0;
}

static bool ends_with_call(const uint8_t *code, size_t size)
{
    uint32_t full = last_bytes(code, size, 4), compressed = last_bytes(code, size, 2);
    bool is_jalr_or_ebreak = (compressed & 0xf07f) == 0x9002;
    bool is_nop = compressed == 0x0001 || full == 0x00000013;
    return (full & 0xfff) == JAL_RA || (full & 0x7fff) == JALR_RA || full == 0x00100073 ||
           is_jalr_or_ebreak || is_nop;
}

/* What an auipc at `code`, and the offset of the instruction after it, add up to. */
static uint64_t pair_target(const uint8_t *code, uint64_t address)
{
    return address + sm_signed_field(sm_load(code, 4, false) & ~0xfffU, 32) +
           sm_signed_field(sm_load(code + 4, 4, false) >> 20, 12);
}

static sm_named_call read_call(const uint8_t *code, size_t size, uint64_t address)
{
    uint64_t first = size >= 4 && address % 2 == 0 ? sm_load(code, 4, false) : 0;
    if ((first & 0xfff) == AUIPC_RA && size >= 8 &&
        (sm_load(code + 4, 4, false) & 0xfffff) == (1 << 15 | JALR_RA))
        return (sm_named_call){pair_target(code, address), 8, 0, false};
    if ((first & 0xfff) != JAL_RA)
        return (sm_named_call){0};
    uint64_t distance = (first >> 31) << 20 | (first & 0xff000) | (first >> 20 & 1) << 11 |
                        (first >> 21 & 0x3ff) << 1;
    return (sm_named_call){address + sm_signed_field(distance, 21), 4, 0, false};
}

static uint64_t slot_of_stub(const uint8_t *code, size_t size, uint64_t address)
{
    return size >= 8 && (sm_load(code, 4, false) & 0xfff) == AUIPC_T3 &&
                   (sm_load(code + 4, 4, false) & 0xfff) == LOAD_T3
               ? pair_target(code, address)
               : 0;
}

/* Looks for a read of vlenb, or for a vsetvli that gives the same, which LLVM 22 may use. */
static bool has_scalable_frame(const uint8_t *code, size_t size)
{
    for (size_t at = 0; at + 4 <= size; at += code[at] % 4 == 3 ? 4 : 2) {
        uint32_t instruction = last_bytes(code, at + 4, 4);
        if ((instruction & 0xfffff07f) == 0xc2202073 || (instruction & 0x800ff07f) == 0x00007057)
            return true;
    }
    return false;
}

static uint8_t read_prologue(const uint8_t *code, size_t size)
{
    (void)code, (void)size;
    return 0;
}

/* clang-format off */
#define REGISTERS(X) \
    X(0, 8, "s0")      X(1, 9, "s1")      X(2, 18, "s2")     X(3, 19, "s3")     X(4, 20, "s4") \
    X(5, 21, "s5")     X(6, 22, "s6")     X(7, 23, "s7")     X(8, 24, "s8")     X(9, 25, "s9") \
    X(10, 26, "s10")   X(11, 27, "s11")   X(12, 40, "fs0")   X(13, 41, "fs1")   X(14, 50, "fs2") \
    X(15, 51, "fs3")   X(16, 52, "fs4")   X(17, 53, "fs5")   X(18, 54, "fs6")   X(19, 55, "fs7") \
    X(20, 56, "fs8")   X(21, 57, "fs9")   X(22, 58, "fs10")  X(23, 59, "fs11")  X(24, 3, "gp") \
    X(25, 4, "tp")     X(26, 5, "t0")     X(27, 6, "t1")     X(28, 7, "t2")     X(29, 28, "t3") \
    X(30, 29, "t4")    X(31, 30, "t5")    X(32, 31, "t6")    X(33, 10, "a0")    X(34, 11, "a1") \
    X(35, 12, "a2")    X(36, 13, "a3")    X(37, 14, "a4")    X(38, 15, "a5")    X(39, 16, "a6") \
    X(40, 17, "a7")    X(41, 2, "sp")     X(42, 1, "ra")
/* clang-format on */

/* LLVM makes no tail call that pops. */
static const sm_convention conventions[] = {
    {"ghccc", 10, .destroys = SM_EVERY_COLUMN},
    {0},
};

const sm_arch sm_arch_riscv64 = {.name = "RISC-V 64",
                                 .column_count = 43,
                                 .preserved_count = 24,
                                 .root_count = 12,
                                 .sp_column = 41,
                                 .ra_column = 42,
                                 .context_size = 208,
                                 .linker_shortens_code = true,
                                 .scalable_vectors = "RISC-V vector",
                                 .conventions = conventions,
                                 .read_prologue = read_prologue,
                                 .ends_with_call = ends_with_call,
                                 .read_call = read_call,
                                 .call_sign = {0, 0x87},
                                 .slot_of_stub = slot_of_stub,
                                 .has_scalable_frame = has_scalable_frame,
                                 REGISTERS(SM_REGISTER_ROW)};
