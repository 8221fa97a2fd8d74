#include "smprep/elf_editor.h"

#include <elf.h>

/* For --icf=safe: the numbers of the symbols whose addresses are used, as LEB128. */
#define SHT_LLVM_ADDRSIG 0x6fff4c03

static bool is_table(const elf_editor *editor, uint32_t index, uint32_t type)
{
    if (!index || index >= editor->sections.count)
        return false;
    const Elf64_Shdr *section = &editor->sections.items[index];
    return section->sh_type == type && section->sh_size < INT32_MAX &&
           sm_fits(section->sh_offset, section->sh_size, editor->file->count);
}

static size_t symbol_count(const elf_editor *editor)
{
    return editor->sections.items[editor->symbols].sh_size / sizeof(Elf64_Sym);
}

uint32_t editor_local_count(const elf_editor *editor)
{
    return editor->sections.items[editor->symbols].sh_info;
}

static uint8_t *bytes_of(const elf_editor *editor, uint32_t section)
{
    return editor->file->items + editor->sections.items[section].sh_offset;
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
        editor_local_count(editor) > symbol_count(editor) ||
        (editor->symbol_sections &&
         (!is_table(editor, editor->symbol_sections, SHT_SYMTAB_SHNDX) ||
          sections[editor->symbol_sections].sh_size != symbol_count(editor) * sizeof(Elf64_Word))))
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
    uint32_t first = (uint32_t)symbol_count(editor);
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

editor_symbol editor_symbol_at(const elf_editor *editor, uint64_t number)
{
    Elf64_Sym symbol = {0};
    if (number < symbol_count(editor))
        memcpy(&symbol, bytes_of(editor, editor->symbols) + number * sizeof symbol, sizeof symbol);
    uint64_t section = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : 0;
    if (symbol.st_shndx == SHN_XINDEX && editor->symbol_sections)
        section = sm_load(bytes_of(editor, editor->symbol_sections) + number * 4, 4, false);
    return (editor_symbol){section < editor->sections.count ? (uint32_t)section : 0,
                           symbol.st_value, ELF64_ST_TYPE(symbol.st_info) == STT_SECTION};
}

/* Opens a zeroed gap in a section. */
static uint8_t *insert(elf_editor *editor, uint32_t index, size_t offset, size_t size)
{
    size_t old_size = extend(editor, index, NULL, size);
    if (editor->file->is_out_of_memory)
        return NULL;
    uint8_t *gap = bytes_of(editor, index) + offset;
    memmove(gap + size, gap, old_size - offset);
    return memset(gap, 0, size);
}

static uint64_t renumbered(const elf_editor *editor, uint64_t symbol, size_t added)
{
    return symbol < editor_local_count(editor) ? symbol : symbol + added;
}

static void renumber_list(elf_editor *editor, Elf64_Shdr *list, size_t added)
{
    sm_output *file = editor->file;
    size_t start = file->count;
    /* Then the old list does not move while it is read. */
    if (!sm_output_reserve(file, (list->sh_size + 1) * SM_LONGEST_LEB))
        return;
    sm_reader in = sm_reader_at(file->items + list->sh_offset, list->sh_size, 0, false);
    while (sm_reader_left(&in))
        sm_put_uleb(file, renumbered(editor, sm_read_uleb(&in), added));
    list->sh_offset = start;
    list->sh_size = file->count - start;
}

static sm_status renumber_in(elf_editor *editor, uint32_t index, size_t added, sm_error *err)
{
    Elf64_Shdr *section = &editor->sections.items[index];
    if (section->sh_type == SHT_GROUP) {
        section->sh_info = (uint32_t)renumbered(editor, section->sh_info, added);
    } else if (is_table(editor, index, SHT_LLVM_ADDRSIG)) {
        renumber_list(editor, section, added);
    } else if (is_table(editor, index, SHT_RELA) || is_table(editor, index, SHT_REL)) {
        size_t step = section->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
        for (size_t at = 0; at + step <= section->sh_size; at += step) {
            uint8_t *symbol = bytes_of(editor, index) + at + offsetof(Elf64_Rel, r_info) + 4;
            sm_store(symbol, 4, false, renumbered(editor, sm_load(symbol, 4, false), added));
        }
    } else if (index != editor->symbol_sections) {
        return SM_FAIL(
            err, SM_ERR_UNSUPPORTED, 0,
            "section %u, of the unknown type 0x%x, may hold the numbers of symbols; give "
            "the managed functions uwtable, and they need no new ones",
            index, section->sh_type);
    }
    return SM_OK;
}

sm_status editor_add_section_symbols(elf_editor *editor, const uint32_t *sections, size_t count,
                                     sm_error *err)
{
    for (uint32_t i = 1; i < editor->sections.count; i++) {
        if (editor->sections.items[i].sh_link == editor->symbols)
            SM_TRY(renumber_in(editor, i, count, err));
    }
    size_t first = editor_local_count(editor);
    uint8_t *gap =
        insert(editor, editor->symbols, first * sizeof(Elf64_Sym), count * sizeof(Elf64_Sym));
    for (size_t i = 0; gap && i < count; i++) {
        Elf64_Sym symbol = {.st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION),
                            .st_shndx = sections[i] < SHN_LORESERVE ? sections[i] : SHN_XINDEX};
        memcpy(gap + i * sizeof symbol, &symbol, sizeof symbol);
    }
    gap = editor->symbol_sections ? insert(editor, editor->symbol_sections, first * 4, count * 4)
                                  : NULL;
    for (size_t i = 0; gap && i < count; i++)
        sm_store(gap + i * 4, 4, false, sections[i] < SHN_LORESERVE ? 0 : sections[i]);
    editor->sections.items[editor->symbols].sh_info += (uint32_t)count;
    return sm_output_status(editor->file, err);
}

sm_status editor_finish(elf_editor *editor, sm_status status, sm_error *err)
{
    sm_output *file = editor->file;
    size_t count = editor->sections.count;
    sm_put_padding(file, 8);
    if (status == SM_OK && sm_output_reserve(file, count * sizeof(Elf64_Shdr))) {
        Elf64_Ehdr *header = (Elf64_Ehdr *)file->items;
        header->e_shoff = file->count;
        /* A count too large for the header is kept in section 0. */
        header->e_shnum = count < SHN_LORESERVE ? (Elf64_Half)count : 0;
        editor->sections.items[0].sh_size = header->e_shnum ? 0 : count;
        sm_put_bytes(file, editor->sections.items, count * sizeof(Elf64_Shdr));
    }
    free(editor->sections.items);
    return status == SM_OK ? sm_output_status(file, err) : status;
}
