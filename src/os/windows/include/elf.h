/* As much of ELF's numbers and layouts as the core and smprep use, for a system with no <elf.h>. */
#ifndef SM_OS_WINDOWS_INCLUDE_ELF_H
#define SM_OS_WINDOWS_INCLUDE_ELF_H

#include <stdint.h>

/* clang-format off */
enum {
    DF_TEXTREL = 4,
    DT_NULL = 0, DT_SONAME = 14, DT_TEXTREL = 22, DT_FLAGS = 30,
    EI_CLASS = 4, EI_DATA = 5, EI_OSABI = 7, EI_NIDENT = 16,
    ELFCLASS32 = 1, ELFDATA2LSB = 1, ELFCLASS64 = 2, ELFDATA2MSB = 2,
    ELFOSABI_NONE = 0, ELFOSABI_GNU = 3,
    EM_386 = 3, EM_PPC64 = 21, EM_S390 = 22, EM_X86_64 = 62, EM_AARCH64 = 183, EM_RISCV = 243,
    ET_REL = 1, ET_DYN = 3, ET_CORE = 4,
    GRP_COMDAT = 1,
    NT_GNU_BUILD_ID = 3,
    PF_X = 1,
    PN_XNUM = 0xffff,
    PT_LOAD = 1, PT_NOTE = 4, PT_GNU_EH_FRAME = 0x6474e550,
    R_386_32 = 1,
    R_390_32 = 4, R_390_RELATIVE = 12, R_390_64 = 22,
    R_AARCH64_ABS64 = 257, R_AARCH64_ABS32 = 258, R_AARCH64_PREL64 = 260, R_AARCH64_PREL32 = 261,
    R_AARCH64_RELATIVE = 0x403,
    R_PPC64_ADDR32 = 1, R_PPC64_RELATIVE = 22, R_PPC64_ADDR64 = 38, R_PPC64_UADDR64 = 43,
    R_RISCV_32 = 1, R_RISCV_64 = 2, R_RISCV_RELATIVE = 3, R_RISCV_ADD8 = 33, R_RISCV_ADD16 = 34,
    R_RISCV_ADD32 = 35, R_RISCV_ADD64 = 36, R_RISCV_SUB8 = 37, R_RISCV_SUB16 = 38,
    R_RISCV_SUB32 = 39, R_RISCV_SUB64 = 40, R_RISCV_SUB6 = 52, R_RISCV_SET6 = 53, R_RISCV_SET8 = 54,
    R_RISCV_SET16 = 55, R_RISCV_SET32 = 56, R_RISCV_32_PCREL = 57,
    R_X86_64_64 = 1, R_X86_64_PC32 = 2, R_X86_64_RELATIVE = 8, R_X86_64_32 = 10, R_X86_64_PC64 = 24,
    R_X86_64_RELATIVE64 = 38,
    SHF_WRITE = 1, SHF_ALLOC = 2, SHF_EXECINSTR = 4, SHF_INFO_LINK = 64, SHF_GROUP = 512,
    SHF_COMPRESSED = 0x800,
    SHN_UNDEF = 0, SHN_LORESERVE = 0xff00, SHN_XINDEX = 0xffff,
    SHT_PROGBITS = 1, SHT_SYMTAB = 2, SHT_STRTAB = 3, SHT_RELA = 4, SHT_NOTE = 7, SHT_NOBITS = 8,
    SHT_REL = 9, SHT_GROUP = 17, SHT_SYMTAB_SHNDX = 18,
    STB_LOCAL = 0, STB_GLOBAL = 1,
    STT_NOTYPE = 0, STT_OBJECT = 1, STT_FUNC = 2, STT_SECTION = 3, STT_GNU_IFUNC = 10,
    STV_HIDDEN = 2,
};
/* clang-format on */

#define ELFMAG "\177ELF"
#define SELFMAG 4
#define ELF32_R_SYM(info) ((info) >> 8)
#define ELF32_R_TYPE(info) ((info)&0xff)
#define ELF64_R_SYM(info) ((info) >> 32)
#define ELF64_R_TYPE(info) ((info)&UINT32_MAX)
#define ELF64_R_INFO(symbol, type) ((uint64_t)(symbol) << 32 | (type))
#define ELF64_ST_BIND(info) ((info) >> 4)
#define ELF64_ST_TYPE(info) ((info)&15)
#define ELF64_ST_INFO(binding, type) ((binding) << 4 | (type))

typedef uint16_t Elf64_Half;
typedef uint32_t Elf64_Word;

/* Of these, only the size is used. */
typedef char Elf32_Ehdr[52], Elf32_Shdr[40], Elf32_Sym[16], Elf64_Phdr[56];

typedef struct {
    uint64_t r_offset, r_info;
} Elf64_Rel;

typedef struct {
    unsigned char e_ident[16];
    uint16_t e_type, e_machine;
    uint32_t e_version;
    uint64_t e_entry, e_phoff, e_shoff;
    uint32_t e_flags;
    uint16_t e_ehsize, e_phentsize, e_phnum, e_shentsize, e_shnum, e_shstrndx;
} Elf64_Ehdr;

typedef struct {
    uint32_t sh_name, sh_type;
    uint64_t sh_flags, sh_addr, sh_offset, sh_size;
    uint32_t sh_link, sh_info;
    uint64_t sh_addralign, sh_entsize;
} Elf64_Shdr;

typedef struct {
    uint32_t st_name;
    unsigned char st_info, st_other;
    uint16_t st_shndx;
    uint64_t st_value, st_size;
} Elf64_Sym;

typedef struct {
    uint64_t r_offset, r_info;
    int64_t r_addend;
} Elf64_Rela;

#endif
