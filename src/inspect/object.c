#include "base/reader.h"
#include "base/vector.h"
#include "object/elf.h"

#include <stackmap/inspect.h>

struct sm_object {
    sm_object_info info;
    sm_bytes file;
    SM_VECTOR(sm_map_section) maps;
};

static const struct elf_target {
    uint16_t machine;
    uint8_t bits;
    bool big_endian;
    const char *format, *arch;
} elf_targets[] = {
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
};

static void name_target(sm_object_info *info, const sm_elf *elf)
{
    info->address_bits = (unsigned)elf->word * 8;
    info->order = elf->big_endian ? SM_ORDER_BIG : SM_ORDER_LITTLE;
    info->format = elf->word == 8 ? "elf64-unknown" : "elf32-unknown";
    info->arch = "unknown";
    for (size_t i = 0; i < SM_COUNT(elf_targets); i++) {
        const struct elf_target *target = &elf_targets[i];
        if (target->machine == elf->machine && target->bits == info->address_bits &&
            target->big_endian == elf->big_endian) {
            info->format = target->format;
            info->arch = target->arch;
        }
    }
}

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

static sm_status read_elf(sm_object *object, sm_error *err)
{
    sm_elf elf;
    SM_TRY(sm_elf_open(&elf, (sm_memory){sm_bytes_read, &object->file}, object->file.size, err));
    name_target(&object->info, &elf);
    SM_TRY(find_load_name(object, &elf, err));
    for (uint32_t index = 0;;) {
        sm_elf_section section;
        sm_reader in;
        SM_TRY(sm_elf_next_named(&elf, SM_ELF_MAP_SECTION, &index, &section, err));
        if (index == 0)
            return SM_OK;
        SM_TRY(open_section(object, &elf, &section, &in, err));
        sm_map_section map = {SM_ELF_MAP_SECTION, in.data, in.size, section.address};
        if (!SM_APPEND(&object->maps, map))
            return SM_OUT_OF_MEMORY(err);
    }
}

sm_status sm_object_open(const void *bytes, size_t size, sm_object **out, sm_error *err)
{
    *out = NULL;
    sm_object *object = calloc(1, sizeof *object);
    if (!object)
        return SM_OUT_OF_MEMORY(err);
    object->file = (sm_bytes){bytes, size};
    sm_status status = read_elf(object, err);
    if (status != SM_OK) {
        sm_object_close(object);
        return status;
    }
    object->info.maps = object->maps.items;
    object->info.map_count = object->maps.count;
    *out = object;
    return SM_OK;
}

void sm_object_close(sm_object *object)
{
    if (object)
        free(object->maps.items);
    free(object);
}

const sm_object_info *sm_object_get_info(const sm_object *object)
{
    return &object->info;
}
