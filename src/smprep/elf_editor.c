#include "smprep/elf_editor.h"

static bool is_table(const elf_editor *editor, uint32_t index, uint32_t type)
{
    if (!index || index >= editor->sections.count)
        return false;
    const Elf64_Shdr *section = &editor->sections.items[index];
    return section->sh_type == type && section->sh_size < INT32_MAX &&
           sm_fits(section->sh_offset, section->sh_size, editor->file->count);
}

sm_status editor_start(elf_editor *editor, const sm_object *object, sm_output *file, sm_error *err)
{
    const sm_elf *elf = &object->elf.header;
    *editor = (elf_editor){.file = file, .names = elf->names_index};
    sm_put_bytes(file, object->file.data, object->file.size);
    file->is_out_of_memory |= !SM_RESERVE(&editor->sections, elf->section_count);
    SM_TRY(sm_output_status(file, err));
    editor->sections.count = elf->section_count;
    Elf64_Shdr *sections = memcpy(editor->sections.items, object->file.data + elf->sections_offset,
                                  elf->section_count * sizeof *sections);

    editor->names = editor->names == SHN_XINDEX ? sections[0].sh_link : editor->names;
    for (uint32_t i = 0; i < elf->section_count; i++) {
        editor->symbols = sections[i].sh_type == SHT_SYMTAB ? i : editor->symbols;
        editor->symbol_sections =
            sections[i].sh_type == SHT_SYMTAB_SHNDX ? i : editor->symbol_sections;
    }
    if (!is_table(editor, editor->names, SHT_STRTAB) ||
        !is_table(editor, editor->symbols, SHT_SYMTAB) ||
        !is_table(editor, sections[editor->symbols].sh_link, SHT_STRTAB) ||
        (editor->symbol_sections && !is_table(editor, editor->symbol_sections, SHT_SYMTAB_SHNDX)))
        return SM_BAD_FILE(err, elf->sections_offset,
                           "its symbols or its names are missing, or cut short");
    return SM_OK;
}

/* Returns the section's old size. */
static uint32_t extend(elf_editor *editor, uint32_t index, const void *bytes, size_t size)
{
    sm_output *file = editor->file;
    Elf64_Shdr *section = &editor->sections.items[index];
    if (section->sh_offset + section->sh_size != file->count) {
        sm_put_padding(file, 8);
        if (!sm_output_reserve(file, section->sh_size))
            return 0;
        sm_put_bytes(file, file->items + section->sh_offset, section->sh_size);
        section->sh_offset = file->count - section->sh_size;
    }
    sm_put_bytes(file, bytes, size);
    section->sh_size += size;
    return (uint32_t)(section->sh_size - size);
}

uint32_t editor_add_section_name(elf_editor *editor, const char *name)
{
    return extend(editor, editor->names, name, strlen(name) + 1);
}

uint32_t editor_add_section(elf_editor *editor, Elf64_Shdr header, const void *content)
{
    sm_put_padding(editor->file, header.sh_addralign);
    header.sh_offset = editor->file->count;
    sm_put_bytes(editor->file, content, header.sh_size);
    editor->file->is_out_of_memory |= !SM_APPEND(&editor->sections, header);
    return (uint32_t)editor->sections.count - 1;
}

uint32_t editor_import_symbols(elf_editor *editor, const char *const *names, size_t count)
{
    uint32_t strings = editor->sections.items[editor->symbols].sh_link;
    uint32_t name = (uint32_t)editor->sections.items[strings].sh_size;
    uint32_t first =
        (uint32_t)(editor->sections.items[editor->symbols].sh_size / sizeof(Elf64_Sym));
    for (size_t i = 0; i < count; i++)
        extend(editor, strings, names[i], strlen(names[i]) + 1);
    for (size_t i = 0; i < count; name += strlen(names[i++]) + 1) {
        Elf64_Sym symbol = {name, ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE), .st_other = STV_HIDDEN};
        extend(editor, editor->symbols, &symbol, sizeof symbol);
    }
    if (editor->symbol_sections)
        extend(editor, editor->symbol_sections, NULL, count * sizeof(Elf64_Word));
    return first;
}

sm_status editor_finish(elf_editor *editor, sm_error *err)
{
    sm_output *file = editor->file;
    size_t count = editor->sections.count;
    sm_put_padding(file, 8);
    if (sm_output_reserve(file, count * sizeof(Elf64_Shdr))) {
        Elf64_Ehdr *header = (Elf64_Ehdr *)file->items;
        header->e_shoff = file->count;
        /* A count too large for the header is kept in section 0. */
        header->e_shnum = count < SHN_LORESERVE ? (Elf64_Half)count : 0;
        editor->sections.items[0].sh_size = header->e_shnum ? 0 : count;
        sm_put_bytes(file, editor->sections.items, count * sizeof(Elf64_Shdr));
    }
    free(editor->sections.items);
    return sm_output_status(file, err);
}
