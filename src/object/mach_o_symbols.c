/* Mach-O: the symbols, the relocations of objects, and the chained fixups of linked images. */
#include "object/object.h"

enum {
    EXTERNAL = 0x01,
    KIND_BITS = 0xee, /* With those of a debugger's entry. */
    IN_SECTION = 0x0e,
    UNSIGNED_RELOCATION = 0,
    POINTER_64 = 2,
    POINTER_64_OFFSET = 6,
    NO_CHAIN = 0xffff,
    WIDE_IMPORTS = 3,
};

static size_t word_of(const sm_object *object)
{
    return object->info.address_bits / 8;
}

/* Returns its type. */
static unsigned read_symbol(const sm_object *object, sm_reader *in, sm_symbol *symbol)
{
    const char *name = sm_string_at(object->strings, sm_read(in, 4));
    unsigned type = (unsigned)sm_read(in, 1);
    sm_read_bytes(in, 3);
    /* A name from source has an underscore before it, and the assembler's own have none. */
    bool from_source = name[0] == '_';
    *symbol = (sm_symbol){.address = sm_read(in, word_of(object)),
                          .long_name = name + from_source,
                          .rank = (uint8_t)(2 * from_source + (type & EXTERNAL))};
    return type;
}

static sm_status list_symbols(const sm_object *object, sm_symbols *symbols, sm_error *err)
{
    sm_reader in = sm_object_reader(object, object->symbols.start, object->symbols.size);
    if (in.overrun)
        return SM_BAD_FILE(err, object->symbols.start, "truncated: the symbols run past the end");
    while (sm_reader_left(&in)) {
        sm_symbol symbol;
        if ((read_symbol(object, &in, &symbol) & KIND_BITS) == IN_SECTION && symbol.long_name[0] &&
            !SM_APPEND(symbols, symbol))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static sm_status relocate_object(const sm_object *object, const sm_section *section, uint8_t *copy,
                                 size_t size, sm_error *err)
{
    unsigned subtractor = object->info.cpu == SM_CPU_X86_64 ? 5 : 1;
    sm_reader in = sm_object_reader(object, section->relocations_offset, section->relocations_size);
    while (sm_reader_left(&in)) {
        size_t at = in.offset;
        uint64_t offset = sm_read(&in, 4);
        uint64_t bits = sm_read(&in, 4);
        size_t width = (size_t)1 << (bits >> 25 & 3);
        uint64_t type = bits >> 28;
        /* Unless it names a symbol, the field holds its address already. */
        if (offset >> 31 || !(bits >> 27 & 1))
            continue;
        if (type != UNSIGNED_RELOCATION && type != subtractor)
            return SM_BAD_RELOCATION(err, at, section, "has the unknown type %" PRIu64, type);

        sm_reader table = sm_object_reader(object, object->symbols.start, object->symbols.size);
        sm_read_bytes(&table, (bits & 0xffffff) * (8 + word_of(object)));
        sm_symbol symbol;
        read_symbol(object, &table, &symbol);
        if (table.overrun || !sm_fits(offset, width, size))
            return SM_BAD_RELOCATION(err, at, section, "lies outside it, or names no symbol");
        uint64_t old = sm_load(copy + offset, width, object->big_endian);
        sm_store(copy + offset, width, object->big_endian,
                 type == subtractor ? old - symbol.address : old + symbol.address);
    }
    return SM_OK;
}

typedef struct fixups {
    const sm_object *object;
    const sm_section *section;
    uint8_t *copy;
    size_t size;
    uint64_t pointer_format;
    sm_reader imports;
    uint64_t import_format;
    sm_bytes import_names;
    sm_symbols by_name;
} fixups;

static int by_name(const void *a, const void *b)
{
    return strncmp(((const sm_symbol *)a)->long_name, ((const sm_symbol *)b)->long_name, 4096);
}

/* A weak function is bound by name, and the map describes this image's own copy. */
static uint64_t own_definition(const fixups *all, uint64_t ordinal)
{
    sm_reader in = all->imports;
    bool is_wide = all->import_format == WIDE_IMPORTS;
    sm_read_bytes(&in, ordinal * (is_wide ? 16 : 4 * all->import_format));
    uint64_t name_at = is_wide ? sm_read(&in, 8) >> 32 : sm_read(&in, 4) >> 9;
    const char *name = sm_string_at(all->import_names, name_at);
    sm_symbol key = {.long_name = name + (name[0] == '_')};
    size_t at = sm_lower_bound(&key, all->by_name.items, all->by_name.count, sizeof key, by_name);
    bool found = !in.overrun && at < all->by_name.count && !by_name(&key, &all->by_name.items[at]);
    return found ? all->by_name.items[at].address : 0;
}

/* Each link holds the distance to the next one in its page. */
static void follow_chain(const fixups *all, uint64_t address, uint64_t page_end)
{
    const sm_object *object = all->object;
    while (address < page_end) {
        uint64_t at = address - all->section->address;
        if (!sm_fits(at, 8, all->size))
            return;
        uint64_t link = sm_load(object->file.data + all->section->offset + at, 8, false);
        uint64_t target = link & (SM_BIT(36) - 1);
        if (link >> 63)
            target = own_definition(all, link & 0xffffff);
        else if (all->pointer_format == POINTER_64_OFFSET)
            target += object->image_base;
        sm_store(all->copy + at, 8, false, target);

        uint64_t distance = 4 * (link >> 51 & 0xfff);
        address = distance ? address + distance : page_end;
    }
}

static sm_reader part_of(const sm_object *object, sm_span whole, uint64_t offset)
{
    sm_reader in = sm_object_reader(object, whole.start, whole.size);
    sm_read_bytes(&in, offset);
    return in;
}

static sm_status apply_fixups(fixups *all, sm_error *err)
{
    const sm_object *object = all->object;
    sm_span whole = object->mach_o.chained_fixups;
    sm_reader header = part_of(object, whole, 4);
    uint64_t starts_at = sm_read(&header, 4);
    all->imports = part_of(object, whole, sm_read(&header, 4));
    sm_reader names = part_of(object, whole, sm_read(&header, 4));
    all->import_names = sm_object_strings(object, names.offset, sm_reader_left(&names));
    sm_read(&header, 4);
    all->import_format = sm_read(&header, 4);

    sm_reader segments = part_of(object, whole, starts_at + 4 + 4ULL * object->mach_o.map_segment);
    uint64_t segment_at = sm_read(&segments, 4);
    if (!segment_at && !segments.overrun) /* An empty map has no addresses. */
        return SM_OK;
    sm_reader in = part_of(object, whole, starts_at + segment_at + 4);
    uint64_t page_size = sm_read(&in, 2);
    all->pointer_format = sm_read(&in, 2);
    sm_read_bytes(&in, 12);
    uint64_t page_count = sm_read(&in, 2);
    if (header.overrun || segments.overrun || in.overrun || page_count > sm_reader_left(&in) / 2 ||
        object->maps.count != 1 || all->section->address != object->mach_o.map_segment_address)
        return SM_BAD_FILE(err, whole.start,
                           "the chained fixups are truncated, or the map is not alone at the "
                           "start of a segment that has some");
    if (all->pointer_format != POINTER_64 && all->pointer_format != POINTER_64_OFFSET)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, whole.start,
                       "chained fixups of pointer format %" PRIu64 " (arm64e or 32-bit) are not "
                       "supported; dump the objects in place of the image",
                       all->pointer_format);

    for (uint64_t i = 0; i < page_count; i++) {
        uint64_t page = all->section->address + i * page_size;
        uint64_t first = sm_read(&in, 2);
        if (first != NO_CHAIN)
            follow_chain(all, page + first, page + page_size);
    }
    return SM_OK;
}

static sm_status relocate(const sm_object *object, const sm_section *section, uint8_t *copy,
                          size_t size, sm_error *err)
{
    if (section->relocations_size || !object->mach_o.chained_fixups.size)
        return relocate_object(object, section, copy, size, err);

    fixups all = {.object = object, .section = section, .copy = copy, .size = size};
    sm_status status = list_symbols(object, &all.by_name, err);
    if (status == SM_OK) {
        SM_SORT(&all.by_name, by_name);
        status = apply_fixups(&all, err);
    }
    free(all.by_name.items);
    return status;
}

const sm_object_format sm_mach_o_format = {list_symbols, relocate};
