/* ELF: the symbols, and the relocations that name them. */
#include "object/elf_relocations.h"

#include <elf.h>

/* Each searches all the dynamic relocations. Linkers emit one or two. */
#define MOST_LINKED_MAPS 16

typedef struct elf_symbol {
    uint64_t name, address, size;
    unsigned type, binding;
    bool is_defined;
} elf_symbol;

static size_t symbol_size(const sm_object *object)
{
    return object->elf.header.word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static const sm_section *section_at(const sm_object *object, uint64_t index)
{
    static const sm_section absent = {0};
    return index < object->sections.count ? &object->sections.items[index] : &absent;
}

static uint64_t extended_index(const sm_object *object, uint64_t symbol)
{
    const sm_section *table = object->elf.extended_indices;
    sm_reader in = sm_object_reader(object, table ? table->offset : 0, table ? table->size : 0);
    sm_read_bytes(&in, symbol * 4);
    return sm_read(&in, 4);
}

static uint64_t code_behind(const sm_object *object, uint64_t address)
{
    sm_bytes descriptors = object->descriptors.bytes;
    sm_reader in = sm_reader_at(descriptors.data, descriptors.size,
                                address - object->elf.descriptors_address, object->big_endian);
    uint64_t code = sm_read(&in, 8);
    return in.overrun ? address : code;
}

static bool read_symbol(const sm_object *object, const sm_section *table, uint64_t index,
                        elf_symbol *symbol)
{
    size_t word = object->elf.header.word;
    sm_reader in = sm_object_reader(object, table->offset, table->stored_size);
    sm_read_bytes(&in, index * symbol_size(object));
    symbol->name = sm_read(&in, 4);
    sm_reader value = in;
    sm_read_bytes(&in, word == 4 ? 8 : 0);
    uint64_t info = sm_read(&in, 1);
    sm_read(&in, 1);
    uint64_t section = sm_read(&in, 2);
    sm_read_bytes(&value, word == 8 ? 4 : 0);
    symbol->address = sm_read(&value, word);
    symbol->size = sm_read(&value, word);
    symbol->type = ELF64_ST_TYPE(info);
    symbol->binding = ELF64_ST_BIND(info);
    symbol->is_defined = section != SHN_UNDEF;

    if (object->is_laid_out && (section < SHN_LORESERVE || section == SHN_XINDEX))
        symbol->address +=
            section_at(object, section == SHN_XINDEX ? extended_index(object, index) : section)
                ->address;
    return !in.overrun && !value.overrun;
}

static sm_status list_table(const sm_object *object, bool wants_data, sm_symbols *symbols,
                            sm_error *err)
{
    const sm_section *table = sm_object_find_section(object, ".symtab");
    table = table && table->stored_size ? table : sm_object_find_section(object, ".dynsym");
    if (!table)
        return SM_OK;
    const sm_section *text = section_at(object, table->link);
    sm_bytes strings = sm_object_strings(object, text->offset, text->stored_size);
    for (uint64_t i = 1; i < table->stored_size / symbol_size(object); i++) {
        elf_symbol found;
        if (!read_symbol(object, table, i, &found))
            return SM_BAD_FILE(err, table->offset, "truncated: the symbols run past the end");
        sm_symbol symbol = {
            .address = code_behind(object, found.address),
            .size = found.size,
            .long_name = sm_string_at(strings, found.name),
            .rank = (uint8_t)(2 * (found.type == STT_FUNC) + (found.binding != STB_LOCAL)),
        };
        /* An assembler's own labels start with $ or a dot. */
        bool is_label = found.type == STT_NOTYPE && !strchr("$.", symbol.long_name[0]);
        bool is_code = found.type == STT_FUNC || found.type == STT_GNU_IFUNC || is_label;
        if (found.is_defined && symbol.long_name[0] &&
            (wants_data ? found.type == STT_OBJECT : is_code) && !SM_APPEND(symbols, symbol))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static sm_status list_symbols(const sm_object *object, sm_symbols *symbols, sm_error *err)
{
    return list_table(object, false, symbols, err);
}

sm_status sm_elf_list_globals(const sm_object *object, sm_symbols *symbols, sm_error *err)
{
    return list_table(object, true, symbols, err);
}

void sm_elf_each_reference(const sm_object *object, sm_reference_fn *visit, void *data)
{
    uint64_t bytes_left = object->file.size; /* Tables that overlap must not multiply the work. */
    for (size_t i = 0; i < object->sections.count; i++) {
        const sm_section *section = &object->sections.items[i];
        const sm_section *table =
            object->info.is_relocatable ? section_at(object, section->relocations_table) : section;
        if (table->type != SHT_RELA || table->stored_size > bytes_left ||
            !(object->info.is_relocatable ? section->is_code : table->flags & SHF_ALLOC))
            continue;
        bytes_left -= table->stored_size;
        const sm_section *symbols = section_at(object, table->link);
        const sm_section *text = section_at(object, symbols->link);
        sm_bytes names = sm_object_strings(object, text->offset, text->stored_size);
        sm_reader in = sm_object_reader(object, table->offset, table->stored_size);
        while (!in.overrun && sm_reader_left(&in) >= sizeof(Elf64_Rela)) {
            uint64_t place = sm_read(&in, 8) + (object->info.is_relocatable ? section->address : 0);
            uint64_t number = ELF64_R_SYM(sm_read(&in, 8));
            int64_t addend = (int64_t)sm_read(&in, 8);
            elf_symbol symbol;
            if (number && read_symbol(object, symbols, number, &symbol))
                visit(&(sm_reference){place, sm_string_at(names, symbol.name), symbol.is_defined,
                                      symbol.address + (uint64_t)addend},
                      data);
        }
    }
}

static sm_status apply_table(const sm_object *object, const sm_section *table,
                             const sm_section *section, uint8_t *copy, size_t size, sm_error *err)
{
    size_t word = object->elf.header.word;
    bool is_map = strcmp(sm_section_name(section), SM_ELF_MAP_SECTION) == 0 ||
                  strcmp(sm_section_name(section), SM_COMPACT_MAP_SECTION) == 0;
    uint64_t origin = object->info.is_relocatable ? 0 : section->address;
    sm_reader in = sm_object_reader(object, table->offset, table->stored_size);
    while (sm_reader_left(&in)) {
        size_t at = in.offset;
        uint64_t offset = sm_read(&in, word) - origin;
        uint64_t info = sm_read(&in, word);
        uint64_t addend = table->type == SHT_RELA ? (uint64_t)sm_read_signed(&in, word) : 0;
        uint64_t index = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        uint64_t number = word == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
        const sm_relocation_type *type = sm_elf_relocation_type(object->machine, number);
        /* Debug information also places thread-local variables, which nothing here reads. */
        if ((offset >= size && !object->info.is_relocatable) || (!type && !is_map))
            continue;
        if (!type)
            return SM_BAD_RELOCATION(err, at, section, "has the unknown type %" PRIu64, number);

        elf_symbol symbol = {0};
        if (index && !read_symbol(object, section_at(object, table->link), index, &symbol))
            return SM_BAD_RELOCATION(err, at, section, "names a symbol that is not there");
        uint64_t value = (symbol.is_defined ? symbol.address : 0) + addend;
        if (in.overrun || offset >= size ||
            !sm_elf_apply(type, copy + offset, size - (size_t)offset, object->big_endian,
                          section->address + offset, value))
            return SM_BAD_RELOCATION(err, at, section, "is truncated, or lies outside it");
    }
    return SM_OK;
}

static void follow_descriptors(const sm_object *object, uint8_t *map, size_t size)
{
    sm_parser parser;
    sm_blob blob;
    sm_parser_init(&parser, map, size, object->info.order);
    while (sm_parser_more(&parser) && sm_parser_next(&parser, &blob, NULL) == SM_OK) {
        for (uint32_t i = 0; i < blob.function_count; i++) {
            sm_function function = sm_blob_function(&blob, i);
            sm_store(map + function.offset, 8, object->big_endian,
                     code_behind(object, function.address));
        }
    }
}

static sm_status relocate(const sm_object *object, const sm_section *section, uint8_t *copy,
                          size_t size, sm_error *err)
{
    if (section->relocations_size) {
        SM_TRY(apply_table(object, section_at(object, section->relocations_table), section, copy,
                           size, err));
    } else if (!object->info.is_relocatable) {
        if (object->maps.count > MOST_LINKED_MAPS)
            return SM_FAIL(err, SM_ERR_LIMIT, 0, "a linked file has more than %d map sections",
                           MOST_LINKED_MAPS);
        for (size_t i = 0; i < object->sections.count; i++) {
            const sm_section *table = &object->sections.items[i];
            if (table->type == SHT_RELA && table->flags & SHF_ALLOC)
                SM_TRY(apply_table(object, table, section, copy, size, err));
        }
    }
    if (object->descriptors.bytes.size)
        follow_descriptors(object, copy, size);
    return SM_OK;
}

const sm_object_format sm_elf_format = {list_symbols, relocate};
