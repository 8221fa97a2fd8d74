#include "os/linux/image.h"

static void read_notes(sm_image *image, const Elf64_Phdr *segment, sm_bytes notes)
{
    if (!image->build_id.size) {
        image->build_id = sm_elf_build_id(notes, segment->p_align, SM_HOST_BIG_ENDIAN);
        image->build_id_segment = segment;
    }
    if (!image->room.is_present)
        image->room = sm_find_room(notes, (uintptr_t)notes.data, image->info->dlpi_addr);
    image->has_globals |= sm_notes_promise_globals(notes);
    if (image->managed.size)
        return;
    /* patchelf moves notes, and this one's distances then lead to the wrong place. */
    uint64_t map;
    sm_span managed = sm_find_managed_code(notes, (uintptr_t)notes.data, &map);
    if (sm_image_bytes_at(image, map) >= SM_WORD && sm_load(sm_pointer(map), 4, false) == 3)
        image->managed = managed;
}

static void note_segment(sm_image *image, const Elf64_Phdr *segment)
{
    uint64_t address = image->info->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD) {
        if (segment->p_offset == 0 && segment->p_filesz >= sizeof(Elf64_Ehdr) &&
            segment->p_flags & PF_R)
            image->header = sm_pointer(address);
        if (segment->p_flags & PF_X && segment->p_memsz) {
            image->code_start = image->code_end ? sm_min(image->code_start, address) : address;
            image->code_end = sm_max(image->code_end, address + segment->p_memsz);
        }
        return;
    }
    if (!segment->p_filesz || sm_image_bytes_at(image, address) < segment->p_filesz)
        return;

    sm_bytes bytes = {sm_pointer(address), segment->p_filesz};
    if (segment->p_type == PT_GNU_EH_FRAME) {
        image->eh_frame_hdr = (sm_unwind_bytes){bytes.data, bytes.size, address};
    } else if (segment->p_type == PT_DYNAMIC) {
        image->dynamic = sm_pointer(address);
    } else if (segment->p_type == PT_NOTE) {
        read_notes(image, segment, bytes);
    }
}

void sm_image_init(sm_image *image, const struct dl_phdr_info *info, bool is_program)
{
    *image = (sm_image){.info = info, .is_program = is_program};
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        note_segment(image, &info->dlpi_phdr[i]);
    if (!sm_fits(image->managed.start - image->code_start, image->managed.size,
                 image->code_end - image->code_start))
        image->managed = (sm_span){0};
}

size_t sm_image_bytes_at(const sm_image *image, uint64_t address)
{
    for (size_t i = 0; i < image->info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &image->info->dlpi_phdr[i];
        uint64_t offset = address - image->info->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && offset < segment->p_filesz)
            return segment->p_filesz - offset;
    }
    return 0;
}

uint64_t sm_image_tag(const sm_image *image, int64_t tag)
{
    for (const Elf64_Dyn *entry = image->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

sm_unwind_bytes sm_image_eh_frame(const sm_image *image)
{
    uint64_t address = sm_unwind_index_target(image->eh_frame_hdr);
    return (sm_unwind_bytes){sm_pointer(address), address ? sm_image_bytes_at(image, address) : 0,
                             address};
}

/* The loader relocates these tags in place only if the dynamic section is writable. */
static const void *table_at(const sm_image *image, int64_t tag)
{
    uint64_t address = sm_image_tag(image, tag);
    if (address && !sm_image_bytes_at(image, address))
        address += image->info->dlpi_addr;
    return sm_pointer(address);
}

const Elf64_Rela *sm_image_relocations(const sm_image *image, size_t *count)
{
    const Elf64_Rela *relocations = table_at(image, DT_RELA);
    *count = relocations ? sm_image_tag(image, DT_RELASZ) / sizeof *relocations : 0;
    return relocations;
}

uint64_t sm_image_own_definition(const sm_image *image, uint64_t field, size_t *hint)
{
    size_t count;
    const Elf64_Rela *relocations = sm_image_relocations(image, &count);
    const Elf64_Sym *symbols = table_at(image, DT_SYMTAB);
    uint64_t bias = image->info->dlpi_addr;
    for (size_t tried = 0; symbols && tried < count; tried++, ++*hint) {
        const Elf64_Rela *relocation = &relocations[*hint % count];
        if (bias + relocation->r_offset != field)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        if (symbol->st_shndx == SHN_UNDEF)
            return 0;
        return bias + symbol->st_value + (uint64_t)relocation->r_addend;
    }
    return 0;
}
