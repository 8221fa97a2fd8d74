#include "smprep/liveness.h"

#define PAIR_SIZE 16

static size_t relocation_count(const sm_section *section)
{
    return section->relocations_size / sizeof(Elf64_Rela);
}

static Elf64_Rela relocation_at(const sm_object *object, const sm_section *section, size_t number)
{
    Elf64_Rela relocation;
    memcpy(&relocation,
           object->file.data + section->relocations_offset + number * sizeof relocation,
           sizeof relocation);
    return relocation;
}

/* A zeroed one if it is not there. */
static Elf64_Sym symbol_of(const sm_object *object, const sm_section *section,
                           Elf64_Rela relocation)
{
    Elf64_Sym symbol = {0};
    uint32_t table = object->sections.items[section->relocations_table].link;
    sm_bytes symbols;
    if (table < object->sections.count &&
        sm_section_bytes(object, &object->sections.items[table], &symbols, NULL) == SM_OK)
        sm_bytes_read(ELF64_R_SYM(relocation.r_info) * sizeof symbol, &symbol, sizeof symbol,
                      &symbols);
    return symbol;
}

static int by_offset(const void *a, const void *b)
{
    return SM_COMPARE(((const Elf64_Rela *)a)->r_offset, ((const Elf64_Rela *)b)->r_offset);
}

static void put_pair(sm_function function, const Elf64_Rela *found, sm_output *words,
                     sm_output *relocations)
{
    if (found) {
        Elf64_Rela pair[] = {{words->count, found->r_info, found->r_addend},
                             {words->count + 8, found->r_info, 0}};
        sm_put_bytes(relocations, pair, sizeof pair);
    }
    sm_put(words, 8, function.address);
    sm_put(words, 8, function.address);
}

static sm_status put_map(const sm_object *object, size_t map, sm_output *words,
                         sm_output *relocations, sm_error *err)
{
    const sm_section *section = &object->sections.items[object->map_sections.items[map]];
    size_t count = relocation_count(section);
    Elf64_Rela *sorted = malloc((count + 1) * sizeof *sorted);
    if (!sorted)
        return SM_OUT_OF_MEMORY(err);
    memcpy(sorted, object->file.data + section->relocations_offset, count * sizeof *sorted);
    sm_sort(sorted, count, sizeof *sorted, by_offset);

    sm_parser parser;
    sm_parser_init(&parser, object->maps.items[map].data, section->stored_size, SM_ORDER_LITTLE);
    sm_status status = SM_OK;
    for (sm_blob blob;
         sm_parser_more(&parser) && (status = sm_parser_next(&parser, &blob, err)) == SM_OK;) {
        for (uint32_t i = 0; i < blob.function_count; i++) {
            sm_function function = sm_blob_function(&blob, i);
            Elf64_Rela wanted = {.r_offset = function.offset};
            put_pair(function, bsearch(&wanted, sorted, count, sizeof *sorted, by_offset), words,
                     relocations);
        }
    }
    free(sorted);
    return status;
}

sm_status write_liveness(const sm_object *object, sm_output *words, sm_output *relocations,
                         sm_error *err)
{
    for (size_t map = 0; map < object->maps.count; map++)
        SM_TRY(put_map(object, map, words, relocations, err));
    SM_TRY(sm_output_status(words, err));
    return sm_output_status(relocations, err);
}

bool refresh_liveness(const sm_object *object, uint8_t *data)
{
    const sm_section *section = sm_object_find_section(object, SM_LIVENESS_SECTION);
    bool is_changed = false;
    for (size_t i = 0; section && i < relocation_count(section); i++) {
        Elf64_Rela relocation = relocation_at(object, section, i);
        if (relocation.r_offset % PAIR_SIZE == 0 || !relocation.r_addend)
            continue;
        relocation.r_addend = 0;
        memcpy(data + section->relocations_offset + i * sizeof relocation, &relocation,
               sizeof relocation);
        is_changed = true;
    }
    return is_changed;
}

bool is_map_referred_to(const sm_object *object)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        const sm_section *section = &object->sections.items[i];
        if (strcmp(sm_section_name(section), SM_PASS_NOTE_SECTION) == 0)
            continue;
        for (size_t n = 0; section->flags & SHF_ALLOC && n < relocation_count(section); n++) {
            uint16_t index = symbol_of(object, section, relocation_at(object, section, n)).st_shndx;
            if (index < sm_min(object->sections.count, SHN_LORESERVE) &&
                strcmp(sm_section_name(&object->sections.items[index]), SM_ELF_MAP_SECTION) == 0)
                return true;
        }
    }
    return false;
}
