#include "object/elf.h"
#include "object/object.h"

static const sm_target_name targets[] = {
    {EM_X86_64, 64, false, "elf64-x86-64", "x86_64"},
    {EM_X86_64, 32, false, "elf32-x86-64", "x86_64"},
    {EM_386, 32, false, "elf32-i386", "i386"},
    {EM_AARCH64, 64, false, "elf64-littleaarch64", "aarch64"},
    {EM_AARCH64, 64, true, "elf64-bigaarch64", "aarch64_be"},
    {EM_RISCV, 64, false, "elf64-littleriscv", "riscv64"},
    {EM_RISCV, 32, false, "elf32-littleriscv", "riscv32"},
    {EM_PPC64, 64, false, "elf64-powerpcle", "powerpc64le"},
    {EM_PPC64, 64, true, "elf64-powerpc", "powerpc64"},
    {EM_S390, 64, true, "elf64-s390", "s390x"},
    {258, 64, false, "elf64-loongarch", "loongarch64"},
    {0, 64, false, "elf64-unknown", "unknown"},
    {0, 32, false, "elf32-unknown", "unknown"},
};

static sm_status open_section(const sm_object *object, const sm_elf *elf,
                              const sm_elf_section *section, sm_reader *in, sm_error *err)
{
    size_t size = section->type == SHT_NOBITS ? 0 : (size_t)section->size;
    if (size)
        SM_TRY(sm_elf_check_extent(elf, section, err));
    *in = sm_reader_at(object->file.data + (size ? section->offset : 0), size, 0, elf->big_endian);
    return SM_OK;
}

static sm_status find_load_name(sm_object *object, const sm_elf *elf, sm_error *err)
{
    uint32_t index = 0;
    sm_elf_section dynamic, strings;
    sm_reader tags, text;
    SM_TRY(sm_elf_next_named(elf, ".dynamic", &index, &dynamic, err));
    if (index == 0)
        return SM_OK;
    SM_TRY(open_section(object, elf, &dynamic, &tags, err));
    SM_TRY(sm_elf_section_at(elf, dynamic.link, &strings, err));
    SM_TRY(open_section(object, elf, &strings, &text, err));

    for (uint64_t tag; (tag = sm_read(&tags, elf->word)) != DT_NULL;) {
        uint64_t value = sm_read(&tags, elf->word);
        if (tag == DT_SONAME && sm_read_bytes(&text, value)) {
            object->info.load_name = sm_read_string(&text);
            break;
        }
    }
    return SM_OK;
}

sm_status sm_read_elf(sm_object *object, sm_error *err)
{
    sm_elf elf;
    SM_TRY(sm_elf_open(&elf, (sm_memory){sm_bytes_read, &object->file}, object->file.size, err));
    object->info.kind = SM_OBJECT_ELF;
    sm_object_set_target(object, targets, elf.machine, (unsigned)elf.word * 8, elf.big_endian);
    SM_TRY(find_load_name(object, &elf, err));
    for (uint32_t index = 0;;) {
        sm_elf_section section;
        SM_TRY(sm_elf_next_named(&elf, SM_ELF_MAP_SECTION, &index, &section, err));
        if (index == 0)
            return SM_OK;
        if (section.type != SHT_NOBITS)
            SM_TRY(sm_object_add_map(object, SM_ELF_MAP_SECTION, section.offset, section.size,
                                     section.address, err));
    }
}
