#include "object/elf_relocations.h"

#include <elf.h>

#define SET SM_RELOCATE_SET
#define RELATIVE SM_RELOCATE_PC_RELATIVE
#define ADD SM_RELOCATE_ADD
#define SUBTRACT SM_RELOCATE_SUBTRACT
#define LEB SM_RELOCATE_LEB

/* A load-time RELATIVE has no symbol, so at the linked address it sets its addend. */
/* clang-format off */
static const sm_relocation_type types[] = {
    {EM_X86_64, R_X86_64_64, SET, 64},          {EM_X86_64, R_X86_64_32, SET, 32},
    {EM_X86_64, R_X86_64_RELATIVE, SET, 64},    {EM_X86_64, R_X86_64_RELATIVE64, SET, 64},
    {EM_X86_64, R_X86_64_PC32, RELATIVE, 32},   {EM_X86_64, R_X86_64_PC64, RELATIVE, 64},

    {EM_AARCH64, R_AARCH64_ABS64, SET, 64},     {EM_AARCH64, R_AARCH64_ABS32, SET, 32},
    {EM_AARCH64, R_AARCH64_RELATIVE, SET, 64},  {EM_AARCH64, R_AARCH64_PREL32, RELATIVE, 32},
    {EM_AARCH64, R_AARCH64_PREL64, RELATIVE, 64},

    {EM_386, R_386_32, ADD, 32},

    {EM_PPC64, R_PPC64_ADDR64, SET, 64},        {EM_PPC64, R_PPC64_ADDR32, SET, 32},
    {EM_PPC64, R_PPC64_RELATIVE, SET, 64},      {EM_PPC64, R_PPC64_UADDR64, SET, 64},

    {EM_S390, R_390_64, SET, 64},               {EM_S390, R_390_32, SET, 32},
    {EM_S390, R_390_RELATIVE, SET, 64},

    /* The linker may shorten code, so each distance in it is a pair of relocations. */
    {EM_RISCV, R_RISCV_64, SET, 64},            {EM_RISCV, R_RISCV_32, SET, 32},
    {EM_RISCV, R_RISCV_RELATIVE, SET, 64},      {EM_RISCV, R_RISCV_32_PCREL, RELATIVE, 32},
    {EM_RISCV, R_RISCV_SET6, SET, 6},           {EM_RISCV, R_RISCV_SUB6, SUBTRACT, 6},
    {EM_RISCV, R_RISCV_SET8, SET, 8},           {EM_RISCV, R_RISCV_SET16, SET, 16},
    {EM_RISCV, R_RISCV_SET32, SET, 32},
    {EM_RISCV, R_RISCV_ADD8, ADD, 8},           {EM_RISCV, R_RISCV_SUB8, SUBTRACT, 8},
    {EM_RISCV, R_RISCV_ADD16, ADD, 16},         {EM_RISCV, R_RISCV_SUB16, SUBTRACT, 16},
    {EM_RISCV, R_RISCV_ADD32, ADD, 32},         {EM_RISCV, R_RISCV_SUB32, SUBTRACT, 32},
    {EM_RISCV, R_RISCV_ADD64, ADD, 64},         {EM_RISCV, R_RISCV_SUB64, SUBTRACT, 64},
    {EM_RISCV, 60, SET, LEB},                   {EM_RISCV, 61, SUBTRACT, LEB},

    {SM_EM_LOONGARCH, 1, SET, 32},              {SM_EM_LOONGARCH, 2, SET, 64},
    {SM_EM_LOONGARCH, 3, SET, 64},
    {SM_EM_LOONGARCH, 47, ADD, 8},              {SM_EM_LOONGARCH, 52, SUBTRACT, 8},
    {SM_EM_LOONGARCH, 48, ADD, 16},             {SM_EM_LOONGARCH, 53, SUBTRACT, 16},
    {SM_EM_LOONGARCH, 50, ADD, 32},             {SM_EM_LOONGARCH, 55, SUBTRACT, 32},
    {SM_EM_LOONGARCH, 51, ADD, 64},             {SM_EM_LOONGARCH, 56, SUBTRACT, 64},
    {SM_EM_LOONGARCH, 107, ADD, LEB},           {SM_EM_LOONGARCH, 108, SUBTRACT, LEB},
};
/* clang-format on */

const sm_relocation_type *sm_elf_relocation_type(uint32_t machine, uint64_t type)
{
    static const sm_relocation_type none = {.action = SM_RELOCATE_NOTHING};
    for (size_t i = 0; i < SM_COUNT(types); i++) {
        if (types[i].machine == machine && types[i].type == type)
            return &types[i];
    }
    return type == 0 ? &none : NULL;
}

bool sm_elf_apply(const sm_relocation_type *type, uint8_t *field, size_t size, bool big_endian,
                  uint64_t address, uint64_t value)
{
    if (type->action == SM_RELOCATE_NOTHING)
        return true;
    sm_reader in = sm_reader_at(field, size, 0, big_endian);
    uint64_t old = type->bits == LEB ? sm_read_uleb(&in) : sm_read(&in, (type->bits + 7U) / 8);
    if (in.overrun)
        return false;

    if (type->action == RELATIVE)
        value -= address;
    else if (type->action != SET)
        value = type->action == ADD ? old + value : old - value;
    if (type->bits == 6)
        value = (old & 0xc0) | (value & 0x3f);
    if (type->bits != LEB) {
        sm_store(field, in.offset, big_endian, value);
        return true;
    }
    for (size_t i = 0; i < in.offset; i++, value >>= 7)
        field[i] = (uint8_t)((field[i] & 0x80) | (value & 0x7f));
    return true;
}
