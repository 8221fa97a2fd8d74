/* COFF and PE: the symbols, the exports, and the relocations of objects. */
#include "object/coff.h"

enum {
    EXTERNAL = 2,
    WEAK_EXTERNAL = 105,
    FUNCTION_TYPE = 0x20,
    EXPORT_COUNTS_AT = 20,
};

typedef struct coff_symbol {
    sm_symbol named;
    const sm_section *section; /* NULL if it is undefined or absolute. */
    uint64_t type, storage_class, auxiliaries;
} coff_symbol;

static bool read_entry(const sm_object *object, uint64_t index, coff_symbol *symbol)
{
    sm_reader in = sm_object_reader(object, object->symbols.start, object->symbols.size);
    sm_read_bytes(&in, index * object->coff.symbol_size);
    const uint8_t *name = sm_read_bytes(&in, 8);
    *symbol = (coff_symbol){.named.address = sm_read(&in, 4)};
    uint64_t section = sm_read(&in, object->coff.symbol_size == 20 ? 4 : 2) - 1;
    symbol->type = sm_read(&in, 2);
    symbol->storage_class = sm_read(&in, 1);
    symbol->auxiliaries = sm_read(&in, 1);
    if (!name || in.overrun)
        return false;

    if (sm_load(name, 4, false) == 0)
        symbol->named.long_name = sm_string_at(object->strings, sm_load(name + 4, 4, false));
    else
        memcpy(symbol->named.short_name, name, 8);
    if (section < object->sections.count) {
        symbol->section = &object->sections.items[section];
        symbol->named.address += symbol->section->address;
    }
    return true;
}

/* A weak external stands for the symbol that its auxiliary entry names. */
static bool read_symbol(const sm_object *object, uint64_t index, coff_symbol *symbol)
{
    if (!read_entry(object, index, symbol))
        return false;
    if (symbol->storage_class != WEAK_EXTERNAL)
        return true;
    coff_symbol fallback;
    sm_reader in =
        sm_object_reader(object, object->symbols.start + (index + 1) * object->coff.symbol_size, 4);
    if (!read_entry(object, sm_read(&in, 4), &fallback))
        return false;
    symbol->section = fallback.section;
    symbol->named.address = fallback.named.address;
    return true;
}

/* A linker puts the names in the export directory's own extent. */
static sm_status list_exports(const sm_object *object, sm_symbols *symbols, sm_error *err)
{
    sm_span exports = object->coff.exports;
    sm_reader in = sm_pe_reader(object, exports.start);
    sm_bytes text = sm_object_strings(object, in.offset, sm_min(exports.size, sm_reader_left(&in)));
    sm_read_bytes(&in, EXPORT_COUNTS_AT + 4);
    uint64_t count = sm_read(&in, 4);
    sm_reader addresses = sm_pe_reader(object, sm_read(&in, 4));
    sm_reader names = sm_pe_reader(object, sm_read(&in, 4));
    sm_reader ordinals = sm_pe_reader(object, sm_read(&in, 4));
    for (uint64_t i = 0; i < count; i++) {
        sm_reader entry = addresses;
        sm_read_bytes(&entry, sm_read(&ordinals, 2) * 4);
        sm_symbol symbol = {.address = object->image_base + sm_read(&entry, 4),
                            .long_name = sm_string_at(text, sm_read(&names, 4) - exports.start)};
        if (entry.overrun || names.overrun || ordinals.overrun)
            return SM_BAD_FILE(err, in.offset, "the export tables are truncated");
        if (symbol.long_name[0] && !SM_APPEND(symbols, symbol))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static sm_status list_symbols(const sm_object *object, sm_symbols *symbols, sm_error *err)
{
    coff_symbol symbol;
    for (uint64_t i = 0; i < object->symbols.size / object->coff.symbol_size;
         i += 1 + symbol.auxiliaries) {
        if (!read_symbol(object, i, &symbol))
            return SM_BAD_FILE(err, object->symbols.start,
                               "truncated: the symbols run past the end");
        bool is_weak = symbol.storage_class == WEAK_EXTERNAL;
        symbol.named.rank = is_weak ? 3 : 1 + (symbol.storage_class == EXTERNAL);
        if (symbol.section && (symbol.type == FUNCTION_TYPE || symbol.named.rank > 1) &&
            !SM_APPEND(symbols, symbol.named))
            return SM_OUT_OF_MEMORY(err);
    }
    return object->coff.exports.size ? list_exports(object, symbols, err) : SM_OK;
}

/* Of addresses, and of offsets into debug sections, which all lie at 0. Other types give 0. */
static size_t relocation_width(sm_cpu cpu, uint64_t type)
{
    static const struct {
        uint8_t cpu, type, width;
    } types[] = {
        {SM_CPU_X86_64, 0x1, 8},  {SM_CPU_X86_64, 0x2, 4},  {SM_CPU_X86_64, 0xb, 4},
        {SM_CPU_AARCH64, 0xe, 8}, {SM_CPU_AARCH64, 0x1, 4}, {SM_CPU_AARCH64, 0x8, 4},
        {SM_CPU_I386, 0x6, 4},    {SM_CPU_I386, 0xb, 4},
    };
    for (size_t i = 0; i < SM_COUNT(types); i++) {
        if (types[i].cpu == cpu && types[i].type == type)
            return types[i].width;
    }
    return 0;
}

static sm_status relocate(const sm_object *object, const sm_section *section, uint8_t *copy,
                          size_t size, sm_error *err)
{
    sm_reader in = sm_object_reader(object, section->relocations_offset, section->relocations_size);
    while (sm_reader_left(&in)) {
        size_t at = in.offset;
        uint64_t offset = sm_read(&in, 4);
        uint64_t index = sm_read(&in, 4);
        uint64_t type = sm_read(&in, 2);
        size_t width = relocation_width(object->info.cpu, type);
        coff_symbol symbol;
        if (!width)
            return SM_BAD_RELOCATION(err, at, section, "has the unknown type %" PRIu64, type);
        if (!sm_fits(offset, width, size) || !read_symbol(object, index, &symbol))
            return SM_BAD_RELOCATION(err, at, section, "lies outside it, or names no symbol");
        sm_store(copy + offset, width, false,
                 sm_load(copy + offset, width, false) + symbol.named.address);
    }
    return SM_OK;
}

const sm_object_format sm_coff_format = {list_symbols, relocate};
