/* ELF: the sections, and what the notes and the dynamic section say. */
#include "object/elf_relocations.h"

#include <elf.h>

#define MOST_SEGMENTS 256
#define MOST_NOTE_BYTES (1 << 24)

static const sm_target_name targets[] = {
    {EM_X86_64, 64, false, SM_CPU_X86_64, "elf64-x86-64", "x86_64"},
    {EM_X86_64, 32, false, SM_CPU_X86_64, "elf32-x86-64", "x86_64"},
    {EM_386, 32, false, SM_CPU_I386, "elf32-i386", "i386"},
    {EM_AARCH64, 64, false, SM_CPU_AARCH64, "elf64-littleaarch64", "aarch64"},
    {EM_AARCH64, 64, true, SM_CPU_AARCH64, "elf64-bigaarch64", "aarch64_be"},
    {EM_RISCV, 64, false, SM_CPU_RISCV, "elf64-littleriscv", "riscv64"},
    {EM_RISCV, 32, false, SM_CPU_RISCV, "elf32-littleriscv", "riscv32"},
    {EM_PPC64, 64, false, SM_CPU_POWERPC, "elf64-powerpcle", "powerpc64le"},
    {EM_PPC64, 64, true, SM_CPU_POWERPC, "elf64-powerpc", "powerpc64"},
    {EM_S390, 64, true, SM_CPU_S390X, "elf64-s390", "s390x"},
    {SM_EM_LOONGARCH, 64, false, SM_CPU_LOONGARCH, "elf64-loongarch", "loongarch64"},
    {0, 64, false, SM_CPU_UNKNOWN, "elf64-unknown", "unknown"},
    {0, 32, false, SM_CPU_UNKNOWN, "elf32-unknown", "unknown"},
};

/* The section's name if it is a map, or NULL. */
static const char *note_map(sm_object *object, const sm_section *section)
{
    if (strcmp(section->long_name, SM_COMPACT_MAP_SECTION) == 0) {
        object->is_compacted = true;
        return SM_COMPACT_MAP_SECTION;
    }
    if (strcmp(section->long_name, SM_ELF_MAP_SECTION) != 0 ||
        sm_is_map_stand_in(&object->elf.header, section->offset, section->stored_size))
        return NULL;
    object->has_plain_map |= section->stored_size != 0;
    return SM_ELF_MAP_SECTION;
}

static sm_status read_sections(sm_object *object, sm_error *err)
{
    const sm_elf *elf = &object->elf.header;
    sm_bytes names = sm_object_strings(object, elf->names.offset, elf->names.size);
    uint64_t next_address = 0;
    for (uint32_t i = 0; i < elf->section_count; i++) {
        sm_elf_section header;
        SM_TRY(sm_elf_section_at(elf, i, &header, err));
        if (i && header.name >= names.size)
            return SM_BAD_FILE(err, header.header_offset,
                               "the name of section %u lies outside the string table", i);
        sm_section section = {
            .long_name = sm_string_at(names, header.name),
            .is_code = header.flags & SHF_EXECINSTR,
            .is_in_group = header.flags & SHF_GROUP,
            .type = header.type,
            .link = header.link,
            .flags = header.flags,
            .address = header.address,
            .size = header.size,
            .offset = header.offset,
            .stored_size = header.type == SHT_NOBITS || i == 0 ? 0 : header.size,
        };
        const char *map_name = note_map(object, &section);
        if (map_name && header.flags & SHF_COMPRESSED)
            return SM_FAIL(err, SM_ERR_LIMIT, header.offset,
                           "its stack map is compressed, which no linker or loader can use; "
                           "unpack it with llvm-objcopy --compress-sections=%s=none",
                           map_name);
        if (section.is_code && header.size && header.type == SHT_NOBITS)
            object->info.wrong_kind = "this is a separate debug file, with no code and no stack "
                                      "map; give the program or library that it belongs to";
        if (object->info.is_relocatable && header.flags & SHF_ALLOC)
            sm_object_lay_out(object, &section, &next_address);
        SM_TRY(sm_object_add_section(object, &section, map_name, err));
    }
    return SM_OK;
}

static sm_status note_relocations(sm_object *object, uint32_t index, sm_error *err)
{
    sm_elf_section table;
    SM_TRY(sm_elf_section_at(&object->elf.header, index, &table, err));
    SM_TRY(sm_object_count_relocations(object, table.offset, table.size, err));
    if (object->info.is_relocatable && table.info < object->sections.count) {
        sm_section *target = &object->sections.items[table.info];
        target->relocations_offset = table.offset;
        target->relocations_size = table.size;
        target->relocations_table = index;
    }
    return SM_OK;
}

static sm_status read_dynamic(sm_object *object, const sm_section *dynamic, sm_error *err)
{
    const sm_elf *elf = &object->elf.header;
    sm_bytes bytes;
    sm_elf_section strings;
    SM_TRY(sm_section_bytes(object, dynamic, &bytes, err));
    SM_TRY(sm_elf_section_at(elf, dynamic->link, &strings, err));

    sm_reader tags = sm_reader_at(bytes.data, bytes.size, 0, elf->big_endian);
    sm_bytes text = sm_object_strings(object, strings.offset, strings.size);
    for (uint64_t tag; (tag = sm_read(&tags, elf->word)) != DT_NULL;) {
        uint64_t value = sm_read(&tags, elf->word);
        if (tag == DT_SONAME)
            object->info.load_name = sm_string_at(text, value);
        if (tag == DT_TEXTREL || (tag == DT_FLAGS && value & DF_TEXTREL))
            object->elf.has_text_relocations = true;
    }
    return SM_OK;
}

static void read_build_id(sm_object *object, const sm_section *section)
{
    /* The note is all that such a section holds, and other notes are as small. */
    sm_bytes notes;
    if (sm_section_bytes(object, section, &notes, NULL) != SM_OK)
        return;
    notes.size = (size_t)sm_min(notes.size, 4096);
    sm_object_set_build_id(object, sm_elf_build_id(notes, 4, object->big_endian));
}

static bool next_segment(const sm_object *object, uint32_t type, uint32_t *index,
                         sm_elf_segment *segment)
{
    const sm_elf *elf = &object->elf.header;
    while (*index < sm_min(elf->segment_count, MOST_SEGMENTS) &&
           sm_elf_segment_at(elf, (*index)++, segment, NULL) == SM_OK) {
        if (segment->type == type && sm_fits(segment->offset, segment->stored_size, elf->file_size))
            return true;
    }
    return false;
}

/* Through the segments, as a sync does. */
static void read_note_segments(sm_object *object)
{
    sm_elf_segment segment;
    for (uint32_t i = 0; next_segment(object, PT_NOTE, &i, &segment);) {
        sm_bytes notes = {object->file.data + segment.offset,
                          sm_min(segment.stored_size, MOST_NOTE_BYTES)};
        if (!object->room.is_present)
            object->room = sm_find_room(notes, segment.address, 0);
        if (!object->elf.header.section_count)
            sm_object_set_build_id(object, sm_elf_build_id(notes, segment.alignment, false));
    }
}

static sm_status add_section_in(sm_object *object, const sm_elf_segment *load, const char *name,
                                sm_span wanted, sm_error *err)
{
    uint64_t within = wanted.start - load->address;
    if (!wanted.size || !sm_fits(within, wanted.size, load->stored_size))
        return SM_OK;
    sm_section section = {.long_name = name,
                          .is_code = strcmp(name, ".text") == 0,
                          .address = wanted.start,
                          .size = wanted.size,
                          .offset = load->offset + within,
                          .stored_size = wanted.size};
    return sm_object_add_section(object, &section, NULL, err);
}

sm_status sm_object_sections_from_segments(sm_object *object, sm_span unwind_data, sm_error *err)
{
    sm_elf_segment load;
    for (uint32_t i = 0; next_segment(object, PT_LOAD, &i, &load);) {
        sm_span code = {load.address, load.flags & PF_X ? load.stored_size : 0};
        SM_TRY(add_section_in(object, &load, ".text", code, err));
        SM_TRY(add_section_in(object, &load, ".eh_frame", unwind_data, err));
    }
    return SM_OK;
}

uint64_t sm_object_slot_of_call(const sm_object *object, sm_named_call call)
{
    if (call.is_through_slot)
        return call.target;
    const sm_section *section = sm_object_code_section(object, call.target);
    if (!section || !strstr(sm_section_name(section), "plt"))
        return 0;
    uint64_t size = section->address + section->size - call.target;
    const uint8_t *stub = sm_object_code(object, call.target, size);
    return stub ? sm_object_arch(object)->slot_of_stub(stub, size, call.target) : 0;
}

sm_span sm_object_managed_code(const sm_object *object, uint64_t bias)
{
    const sm_section *section = sm_object_find_section(object, SM_MANAGED_SECTION);
    return section ? (sm_span){bias + section->address, section->size} : (sm_span){0};
}

sm_code_outline sm_object_outline(const sm_object *object)
{
    sm_code_outline outline = {0};
    sm_elf_segment segment;
    for (uint32_t i = 0; next_segment(object, PT_LOAD, &i, &segment);) {
        if (segment.flags & PF_X && segment.stored_size)
            outline.code_end = sm_max(outline.code_end, segment.address + segment.stored_size);
    }
    for (uint32_t i = 0; next_segment(object, PT_GNU_EH_FRAME, &i, &segment);) {
        outline.unwind_index = (sm_bytes){object->file.data + segment.offset, segment.stored_size};
        outline.unwind_index_address = segment.address;
    }
    return outline;
}

sm_bytes sm_object_room(const sm_object *object)
{
    sm_elf_segment load;
    for (uint32_t i = 0; object->room.is_present && next_segment(object, PT_LOAD, &i, &load);) {
        uint64_t within = object->room.address - load.address;
        if (sm_fits(within, object->room.size, load.stored_size))
            return (sm_bytes){object->file.data + load.offset + within, object->room.size};
    }
    return (sm_bytes){0};
}

sm_status sm_read_elf(sm_object *object, sm_error *err)
{
    sm_elf *elf = &object->elf.header;
    object->info.kind = SM_OBJECT_ELF;
    object->format = &sm_elf_format;
    SM_TRY(sm_elf_open(elf, (sm_memory){sm_bytes_read, &object->file}, object->file.size, err));
    object->info.is_relocatable = elf->type == ET_REL;
    sm_object_set_target(object, targets, elf->machine, (unsigned)elf->word * 8, elf->big_endian);
    SM_TRY(read_sections(object, err));
    if (elf->type == ET_CORE)
        object->info.wrong_kind = "this is a core file; give it to smdump --core";
    if (elf->word == 8 && !elf->big_endian)
        read_note_segments(object);

    for (uint32_t i = 0; i < elf->section_count; i++) {
        const sm_section *section = &object->sections.items[i];
        if (section->type == SHT_RELA || section->type == SHT_REL)
            SM_TRY(note_relocations(object, i, err));
        else if (section->type == SHT_NOTE)
            read_build_id(object, section);
        else if (section->type == SHT_SYMTAB_SHNDX)
            object->elf.extended_indices = section;
    }
    const sm_section *dynamic = sm_object_find_section(object, ".dynamic");
    if (dynamic)
        SM_TRY(read_dynamic(object, dynamic, err));

    const sm_section *descriptors = sm_object_find_section(object, ".opd");
    if (elf->machine != EM_PPC64 || !descriptors)
        return SM_OK;
    SM_TRY(sm_section_relocated(object, descriptors, &object->descriptors, err));
    object->elf.descriptors_address = descriptors->address;
    return SM_OK;
}
