/* AArch64, AAPCS64, little-endian. */
#include "arch/convention.h"
#include "base/reader.h"

static uint32_t last_instruction(const uint8_t *code, size_t size)
{
    return size >= 4 ? (uint32_t)sm_load(code + size - 4, 4, false) : 0;
}

static bool ends_with_call(const uint8_t *code, size_t size)
{
    uint32_t instruction = last_instruction(code, size);
    bool bl = instruction >> 26 == 0x25;
    bool blr = (instruction & 0xfefff000) == 0xd63f0000; /* With or without authentication. */
    bool brk = (instruction & 0xffe0001f) == 0xd4200000;
    return bl || blr || brk || instruction == 0xd503201f;
}

static sm_named_call read_call(const uint8_t *code, size_t size, uint64_t address)
{
    uint64_t bl = size >= 4 && address % 4 == 0 ? sm_load(code, 4, false) : 0;
    return bl >> 26 == 0x25 ? (sm_named_call){address + sm_signed_field(bl, 26) * 4, 4, 0, false}
                            : (sm_named_call){0};
}

/* After any `bti c`, a stub starts `adrp x16, page` and `ldr x17, [x16, offset]`, or Apple's `ldr
 * x16`. */
static uint64_t slot_of_stub(const uint8_t *code, size_t size, uint64_t address)
{
    if (size < 12)
        return 0;
    size_t at = sm_load(code, 4, false) == 0xd503245f ? 4 : 0;
    uint64_t adrp = sm_load(code + at, 4, false), ldr = sm_load(code + at + 4, 4, false);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003fe) != 0xf9400210)
        return 0;
    uint64_t pages = sm_signed_field((adrp >> 5) << 2 | (adrp >> 29 & 3), 21);
    return (((address + at) >> 12) + pages) * 4096 + (ldr >> 10 & 0xfff) * SM_WORD;
}

/* Looks for ADDVL, ADDPL or their streaming forms applied to sp. */
static bool has_scalable_frame(const uint8_t *code, size_t size)
{
    for (size_t end = 4; end <= size; end += 4) {
        if ((last_instruction(code, end) & 0xffbff000) == 0x043f5000)
            return true;
    }
    return false;
}

static uint8_t read_prologue(const uint8_t *code, size_t size)
{
    uint8_t found = 0;
    for (size_t end = 4; end <= size; end += 4) {
        uint32_t instruction = last_instruction(code, end);
        if (instruction == 0xb24403bd) /* orr x29, x29, #1 << 60 */
            found |= SM_PROLOGUE_TAGS_FP;
        /* stp xA, xB, [sp, #-N]. Over 504 bytes into the save area, LLVM lets the offset wrap. */
        if ((instruction & 0xffe003e0) == 0xa92003e0)
            found |= SM_PROLOGUE_MISPLACES_SAVES;
        if ((instruction & 0xff8003ff) == 0x910003fd) /* add x29, sp, #N */
            break;
    }
    return found;
}

/* clang-format off */
#define REGISTERS(X) \
    X(0, 29, "x29")  X(1, 19, "x19")  X(2, 20, "x20")  X(3, 21, "x21")  X(4, 22, "x22")  \
    X(5, 23, "x23")  X(6, 24, "x24")  X(7, 25, "x25")  X(8, 26, "x26")  X(9, 27, "x27")  \
    X(10, 28, "x28") X(11, 72, "d8")  X(12, 73, "d9")  X(13, 74, "d10") X(14, 75, "d11") \
    X(15, 76, "d12") X(16, 77, "d13") X(17, 78, "d14") X(18, 79, "d15") X(19, 0, "x0")   \
    X(20, 1, "x1")   X(21, 2, "x2")   X(22, 3, "x3")   X(23, 4, "x4")   X(24, 5, "x5")   \
    X(25, 6, "x6")   X(26, 7, "x7")   X(27, 8, "x8")   X(28, 9, "x9")   X(29, 10, "x10") \
    X(30, 11, "x11") X(31, 12, "x12") X(32, 13, "x13") X(33, 14, "x14") X(34, 15, "x15") \
    X(35, 16, "x16") X(36, 17, "x17") X(37, 18, "x18") X(38, 31, "sp")  X(39, 30, "x30")
/* clang-format on */

/* As masks of the columns above. */
enum {
    X29 = 1 << 0,
    X20 = 1 << 2,
    X22 = 1 << 4,
};

static const sm_convention conventions[] = {
    {"fastcc", 8, .may_pop = true}, /* Under -tailcallopt. */
    {"ghccc", 10, .destroys = SM_EVERY_COLUMN},
    {"tailcc", 18, .may_pop = true},
    {"swifttailcc", 20, .may_pop = true, .destroys = X20 | X22},
    {"preserve_nonecc", 21, .destroys = SM_EVERY_COLUMN & ~(uint32_t)X29},
    {0},
};

const sm_arch sm_arch_aarch64 = {.name = "AArch64",
                                 .column_count = 40,
                                 .preserved_count = 19,
                                 .root_count = 11,
                                 .sp_column = 38,
                                 .ra_column = 39,
                                 .context_size = 176,
                                 .fp_points_to_saved_fp = true,
                                 .scalable_vectors = "SVE",
                                 .conventions = conventions,
                                 .read_prologue = read_prologue,
                                 .ends_with_call = ends_with_call,
                                 .read_call = read_call,
                                 .call_sign = {3, 0x94},
                                 .slot_of_stub = slot_of_stub,
                                 .has_scalable_frame = has_scalable_frame,
                                 REGISTERS(SM_REGISTER_ROW)};
