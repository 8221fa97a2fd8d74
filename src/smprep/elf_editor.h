/*
 * Adds to a relocatable, 64-bit, little-endian ELF object. No section is renumbered: one that
 * grows is copied to the end of the file, and so are the section headers.
 */
#ifndef SM_SMPREP_ELF_EDITOR_H
#define SM_SMPREP_ELF_EDITOR_H

#include "base/output.h"
#include "object/object.h"

#include <elf.h>

typedef struct elf_editor {
    sm_output *file; /* Its flag also tells of the editor's own want of memory. */
    SM_VECTOR(Elf64_Shdr) sections;
    uint32_t names, symbols, symbol_sections; /* Those tables' sections. The last may be 0. */
} elf_editor;

/* Copies the object to the empty `file`. Call editor_finish() even after a failure. */
sm_status editor_start(elf_editor *editor, const sm_object *object, sm_output *file, sm_error *err);

/* These return the new item's offset or number. */
uint32_t editor_add_section_name(elf_editor *editor, const char *name);
uint32_t editor_add_section(elf_editor *editor, Elf64_Shdr header, const void *content);

/* Adds hidden symbols that the object does not define, and returns the first one's number. */
uint32_t editor_import_symbols(elf_editor *editor, const char *const *names, size_t count);

typedef struct editor_symbol {
    uint32_t section; /* 0 if it is in none, or is not there. */
    uint64_t offset;
    bool is_section;
} editor_symbol;

editor_symbol editor_symbol_at(const elf_editor *editor, uint64_t number);
uint32_t editor_local_count(const elf_editor *editor);

/* They follow the other local symbols, so each global one gets a new number wherever it is used. */
sm_status editor_add_section_symbols(elf_editor *editor, const uint32_t *sections, size_t count,
                                     sm_error *err);

/* Frees the editor. If `status` is SM_OK it first writes the headers, and otherwise returns it. */
sm_status editor_finish(elf_editor *editor, sm_status status, sm_error *err);

#endif
