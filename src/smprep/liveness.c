#include "smprep/liveness.h"

#include <elf.h>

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

/* False, with a zeroed symbol, if the table that `section`'s relocations use has no such one. */
static bool read_symbol(const sm_object *object, const sm_section *section, uint64_t number,
                        Elf64_Sym *symbol)
{
    *symbol = (Elf64_Sym){0};
    uint32_t table = object->sections.items[section->relocations_table].link;
    sm_bytes symbols;
    return table < object->sections.count &&
           sm_section_bytes(object, &object->sections.items[table], &symbols, NULL) == SM_OK &&
           sm_bytes_read(number * sizeof *symbol, symbol, sizeof *symbol, &symbols);
}

static Elf64_Sym symbol_of(const sm_object *object, const sm_section *section,
                           Elf64_Rela relocation)
{
    Elf64_Sym symbol;
    read_symbol(object, section, ELF64_R_SYM(relocation.r_info), &symbol);
    return symbol;
}

/* For free(): the number of each section's own symbol, or 0. NULL when out of memory. */
static uint32_t *list_section_symbols(const sm_object *object, const sm_section *map)
{
    uint32_t *numbers = calloc(object->sections.count, sizeof *numbers);
    Elf64_Sym symbol;
    for (uint32_t i = 0; numbers && read_symbol(object, map, i, &symbol); i++) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_SECTION && !symbol.st_value &&
            symbol.st_shndx < sm_min(object->sections.count, SHN_LORESERVE))
            numbers[symbol.st_shndx] = i;
    }
    return numbers;
}

static int by_offset(const void *a, const void *b)
{
    return SM_COMPARE(((const Elf64_Rela *)a)->r_offset, ((const Elf64_Rela *)b)->r_offset);
}

/* `of_section` is 0 if the relocation names the function's section already. */
static void put_pair(sm_function function, const Elf64_Rela *found, uint32_t of_section,
                     sm_output *words, sm_output *relocations)
{
    if (found) {
        uint64_t start =
            of_section ? ELF64_R_INFO(of_section, ELF64_R_TYPE(found->r_info)) : found->r_info;
        Elf64_Rela pair[] = {{words->count, found->r_info, found->r_addend},
                             {words->count + 8, start, 0}};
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
    uint32_t *section_symbols = sorted ? list_section_symbols(object, section) : NULL;
    if (!section_symbols) {
        free(sorted);
        return SM_OUT_OF_MEMORY(err);
    }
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
            const Elf64_Rela *found = bsearch(&wanted, sorted, count, sizeof *sorted, by_offset);
            Elf64_Sym symbol = found ? symbol_of(object, section, *found) : (Elf64_Sym){0};
            bool is_within =
                symbol.st_value && symbol.st_shndx < sm_min(object->sections.count, SHN_LORESERVE);
            put_pair(function, found, is_within ? section_symbols[symbol.st_shndx] : 0, words,
                     relocations);
        }
    }
    free(sorted);
    free(section_symbols);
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
