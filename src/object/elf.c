#include "object/elf.h"

#include "object/identify.h"

#include <elf.h>

static size_t section_header_size(const sm_elf *elf)
{
    return elf->word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

static sm_status fetch(const sm_elf *elf, uint64_t offset, void *out, size_t size, const char *what,
                       sm_error *err)
{
    if (!sm_fits(offset, size, elf->file_size))
        return SM_BAD_FILE(err, offset, "truncated: %s runs past the end of the file", what);
    if (!sm_memory_read(&elf->file, offset, out, size))
        return SM_FAIL(err, SM_ERR_IO, offset, "cannot read %s", what);
    return SM_OK;
}

static sm_status read_section(const sm_elf *elf, uint32_t index, sm_elf_section *section,
                              sm_error *err)
{
    uint8_t bytes[sizeof(Elf64_Shdr)];
    size_t size = section_header_size(elf);
    section->header_offset = elf->sections_offset + (uint64_t)index * size;
    SM_TRY(fetch(elf, section->header_offset, bytes, size, "a section header", err));

    sm_reader in = sm_reader_at(bytes, size, 0, elf->big_endian);
    section->name = (uint32_t)sm_read(&in, 4);
    section->type = (uint32_t)sm_read(&in, 4);
    section->flags = sm_read(&in, elf->word);
    section->address = sm_read(&in, elf->word);
    section->offset = sm_read(&in, elf->word);
    section->size = sm_read(&in, elf->word);
    section->link = (uint32_t)sm_read(&in, 4);
    section->info = (uint32_t)sm_read(&in, 4);
    return SM_OK;
}

sm_status sm_elf_section_at(const sm_elf *elf, uint32_t index, sm_elf_section *section,
                            sm_error *err)
{
    if (index >= elf->section_count)
        return SM_BAD_FILE(err, elf->sections_offset,
                           "section index %u is out of range: there are %u", index,
                           elf->section_count);
    return read_section(elf, index, section, err);
}

sm_status sm_elf_segment_at(const sm_elf *elf, uint32_t index, sm_elf_segment *segment,
                            sm_error *err)
{
    uint8_t bytes[sizeof(Elf64_Phdr)];
    SM_TRY(fetch(elf, elf->segments_offset + (uint64_t)index * sizeof bytes, bytes, sizeof bytes,
                 "a program header", err));
    sm_reader in = sm_reader_at(bytes, sizeof bytes, 0, elf->big_endian);
    segment->type = (uint32_t)sm_read(&in, 4);
    segment->flags = (uint32_t)sm_read(&in, 4);
    segment->offset = sm_read(&in, 8);
    segment->address = sm_read(&in, 8);
    sm_read(&in, 8);
    segment->stored_size = sm_read(&in, 8);
    segment->size = sm_read(&in, 8);
    segment->alignment = sm_read(&in, 8);
    return SM_OK;
}

sm_status sm_elf_check_extent(const sm_elf *elf, const sm_elf_section *section, sm_error *err)
{
    if (!sm_fits(section->offset, section->size, elf->file_size))
        return SM_BAD_FILE(err, section->offset,
                           "truncated: a section of %" PRIu64
                           " bytes runs past the end of the file",
                           section->size);
    return SM_OK;
}

static sm_status read_identity(sm_elf *elf, sm_error *err)
{
    uint8_t ident[EI_NIDENT];
    if (elf->file_size < SELFMAG || fetch(elf, 0, ident, SELFMAG, "the header", NULL) != SM_OK ||
        memcmp(ident, ELFMAG, SELFMAG) != 0)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "not an ELF file");
    SM_TRY(fetch(elf, 0, ident, sizeof ident, "the ELF header", err));

    if (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64)
        return SM_BAD_FILE(err, EI_CLASS, "unknown ELF class %u", ident[EI_CLASS]);
    if (ident[EI_DATA] != ELFDATA2LSB && ident[EI_DATA] != ELFDATA2MSB)
        return SM_BAD_FILE(err, EI_DATA, "unknown ELF byte order %u", ident[EI_DATA]);
    elf->word = ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    elf->big_endian = ident[EI_DATA] == ELFDATA2MSB;
    elf->os_abi = ident[EI_OSABI];
    return SM_OK;
}

/* Counts and indices too large for the ELF header are kept in section 0. */
static sm_status read_section_table(sm_elf *elf, sm_error *err)
{
    sm_elf_section first;
    SM_TRY(read_section(elf, 0, &first, err));
    uint64_t count = elf->section_count ? elf->section_count : first.size;
    uint32_t names = elf->names_index;
    if (count > UINT32_MAX ||
        !sm_fits(elf->sections_offset, count * section_header_size(elf), elf->file_size))
        return SM_BAD_FILE(err, elf->sections_offset,
                           "truncated: %" PRIu64 " section headers run past the end of the file",
                           count);
    elf->section_count = (uint32_t)count;
    if (names == SHN_UNDEF) {
        /* Sections without names are as good as none. */
        elf->section_count = 0;
        return SM_OK;
    }
    SM_TRY(sm_elf_section_at(elf, names == SHN_XINDEX ? first.link : names, &elf->names, err));
    return sm_elf_check_extent(elf, &elf->names, err);
}

sm_status sm_elf_open_header(sm_elf *elf, sm_memory file, uint64_t file_size, sm_error *err)
{
    *elf = (sm_elf){.file = file, .file_size = file_size};
    SM_TRY(read_identity(elf, err));

    uint8_t bytes[sizeof(Elf64_Ehdr)];
    size_t size = elf->word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    SM_TRY(fetch(elf, 0, bytes, size, "the ELF header", err));
    sm_reader in = sm_reader_at(bytes, size, EI_NIDENT, elf->big_endian);
    elf->type = (uint16_t)sm_read(&in, 2);
    elf->machine = (uint16_t)sm_read(&in, 2);
    sm_read(&in, 4);
    elf->entry = sm_read(&in, elf->word);
    elf->segments_offset = sm_read(&in, elf->word);
    elf->sections_offset = sm_read(&in, elf->word);
    sm_read_bytes(&in, 8); /* Flags, and the sizes of this and of a program header. */
    elf->segment_count = (uint32_t)sm_read(&in, 2);
    size_t entry_size_at = in.offset;
    uint64_t entry_size = sm_read(&in, 2);
    elf->section_count = elf->sections_offset ? (uint32_t)sm_read(&in, 2) : 0;
    elf->names_index = (uint32_t)sm_read(&in, 2);

    if (elf->sections_offset == 0)
        return SM_OK;
    if (entry_size != section_header_size(elf))
        return SM_BAD_FILE(err, entry_size_at, "section headers of %" PRIu64 " bytes, not %zu",
                           entry_size, section_header_size(elf));
    if (elf->segment_count == PN_XNUM) {
        sm_elf_section first;
        SM_TRY(read_section(elf, 0, &first, err));
        elf->segment_count = first.info;
    }
    return SM_OK;
}

sm_status sm_elf_open(sm_elf *elf, sm_memory file, uint64_t file_size, sm_error *err)
{
    SM_TRY(sm_elf_open_header(elf, file, file_size, err));
    return elf->sections_offset ? read_section_table(elf, err) : SM_OK;
}

sm_status sm_elf_next_named(const sm_elf *elf, const char *name, uint32_t *index,
                            sm_elf_section *section, sm_error *err)
{
    char found[64];
    size_t size = (size_t)sm_min(strlen(name) + 1, sizeof found);
    while (++*index < elf->section_count) {
        SM_TRY(read_section(elf, *index, section, err));
        if (section->name >= elf->names.size)
            return SM_BAD_FILE(err, section->header_offset,
                               "the name of section %u lies outside the string table", *index);
        if (!sm_fits(section->name, size, elf->names.size))
            continue;
        SM_TRY(fetch(elf, elf->names.offset + section->name, found, size, "a section name", err));
        if (memcmp(found, name, size) == 0)
            return SM_OK;
    }
    *index = 0;
    return SM_OK;
}

bool sm_elf_next_note(sm_reader *in, uint64_t alignment, sm_elf_note *note)
{
    sm_read_bytes(in, sm_align_up(in->offset, alignment) - in->offset);
    note->owner.size = (size_t)sm_read(in, 4);
    note->content.size = (size_t)sm_read(in, 4);
    note->type = sm_read(in, 4);
    note->owner.data = sm_read_bytes(in, note->owner.size);
    sm_read_bytes(in, sm_align_up(in->offset, alignment) - in->offset);
    note->content.data = sm_read_bytes(in, note->content.size);
    return note->owner.data && note->content.data && !in->overrun;
}

sm_bytes sm_elf_build_id(sm_bytes notes, uint64_t alignment, bool big_endian)
{
    sm_reader in = sm_reader_at(notes.data, notes.size, 0, big_endian);
    for (sm_elf_note note; sm_elf_next_note(&in, alignment == 8 ? 8 : 4, &note);) {
        if (note.type != NT_GNU_BUILD_ID || !sm_elf_note_is_from(&note, "GNU"))
            continue;
        for (size_t i = 0; i < note.content.size; i++) {
            if (note.content.data[i])
                return note.content;
        }
    }
    return (sm_bytes){0};
}
