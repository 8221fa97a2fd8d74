#include "smprep/localise.h"

#include "smprep/elf_editor.h"

#include <elf.h>

typedef struct localiser {
    elf_editor editor;
    bool linker_shortens_code;
    uint32_t *symbol_for; /* By section; 0 if it has none. */
    SM_VECTOR(uint32_t) lacking;
} localiser;

typedef void relocation_fn(localiser *self, Elf64_Rela *relocation, editor_symbol symbol);

static void each_relocation(localiser *self, const sm_object *object, relocation_fn *visit)
{
    for (size_t map = 0; map < object->maps.count; map++) {
        const sm_section *section = &object->sections.items[object->map_sections.items[map]];
        for (size_t i = 0; i < section->relocations_size / sizeof(Elf64_Rela); i++) {
            Elf64_Rela relocation;
            uint8_t *at =
                self->editor.file->items + section->relocations_offset + i * sizeof relocation;
            memcpy(&relocation, at, sizeof relocation);
            editor_symbol symbol = editor_symbol_at(&self->editor, ELF64_R_SYM(relocation.r_info));
            if (symbol.section && !symbol.is_section)
                visit(self, &relocation, symbol);
            memcpy(at, &relocation, sizeof relocation);
        }
    }
}

static void note_section(localiser *self, Elf64_Rela *relocation, editor_symbol symbol)
{
    (void)relocation;
    if (self->symbol_for[symbol.section])
        return;
    self->symbol_for[symbol.section] =
        editor_local_count(&self->editor) + (uint32_t)self->lacking.count;
    self->editor.file->is_out_of_memory |= !SM_APPEND(&self->lacking, symbol.section);
}

static void aim_at_section(localiser *self, Elf64_Rela *relocation, editor_symbol symbol)
{
    /* Such a linker moves symbols, but not what an addend names. */
    if (self->linker_shortens_code && symbol.offset)
        return;
    relocation->r_info =
        ELF64_R_INFO(self->symbol_for[symbol.section], ELF64_R_TYPE(relocation->r_info));
    relocation->r_addend = (int64_t)((uint64_t)relocation->r_addend + symbol.offset);
}

static sm_status localise(localiser *self, const sm_object *object, sm_error *err)
{
    if (!(self->symbol_for = calloc(object->sections.count, sizeof *self->symbol_for)))
        return SM_OUT_OF_MEMORY(err);
    for (uint32_t i = 1; i < editor_local_count(&self->editor); i++) {
        editor_symbol symbol = editor_symbol_at(&self->editor, i);
        if (symbol.is_section && !symbol.offset)
            self->symbol_for[symbol.section] = i;
    }
    each_relocation(self, object, note_section);
    if (self->lacking.count)
        SM_TRY(editor_add_section_symbols(&self->editor, self->lacking.items, self->lacking.count,
                                          err));
    each_relocation(self, object, aim_at_section);
    return SM_OK;
}

sm_status localise_maps(const sm_object *object, sm_output *file, sm_error *err)
{
    localiser self = {.linker_shortens_code = sm_object_arch(object)->linker_shortens_code};
    sm_status status = editor_start(&self.editor, object, file, err);
    if (status == SM_OK)
        status = localise(&self, object, err);
    free(self.symbol_for);
    free(self.lacking.items);
    return editor_finish(&self.editor, status, err);
}
