/* Prepares a COFF object, so that GNU ld keeps its map and lld-link folds no code wrongly. */
#include "object/coff.h"
#include "inspect/file_module.h"
#include "profile/profile_file.h"
#include "smprep/job.h"

enum {
    MOST_SECTIONS = 65279, /* Unless it is a bigobj. */
    IS_COMDAT = 0x1000,
    ALIGNED_READ_ONLY_DATA = 0x40300040,
    STATIC = 3,
    CHECKSUM_AT = 8,
    ADDRESS_FROM_BASE = 3,
};

/* Where the file's header has these. */
typedef struct header_layout {
    size_t count_at, count_size, symbols_at, size;
} header_layout;

static header_layout layout_of(const sm_object *object)
{
    return object->coff.symbol_size == 20 ? (header_layout){44, 4, 48, 56}
                                          : (header_layout){2, 2, 8, 20};
}

static sm_status read_coff(sm_object *object, sm_error *err)
{
    return sm_read_coff(object, sm_identify(object->file), err);
}

static int after_function(const void *address, const void *function)
{
    return SM_COMPARE(*(const uint64_t *)address, ((const sm_map_function *)function)->address);
}

static size_t first_from(const sm_function_list *listed, uint64_t address)
{
    return sm_lower_bound(&address, listed->functions.items, listed->functions.count,
                          sizeof(sm_map_function), after_function);
}

/* A hash of the records of the section's functions; or 0, if it has none. */
static uint32_t hash_records(const sm_function_list *listed, const sm_section *section)
{
    sm_function_list own = *listed;
    sm_map_function *functions = listed->functions.items;
    size_t first = first_from(listed, section->address);
    own.functions.items = functions + first;
    own.functions.count = first_from(listed, section->address + section->size) - first;
    uint8_t hash[SM_MAP_HASH_SIZE];
    sm_hash_map(&own, section->address, hash);
    return own.functions.count ? (uint32_t)sm_load(hash, 4, false) | 1 : 0;
}

/*
 * lld-link folds only sections whose checksums are equal, so each managed one gets that of its
 * records. It also finds the symbol of the first map's section.
 */
static void visit_section_symbols(job *work, const sm_object *object,
                                  const sm_function_list *listed, uint64_t *map_symbol)
{
    size_t size = object->coff.symbol_size, count = object->symbols.size / size;
    for (size_t i = 0; i + 1 < count;
         i += 1 + (size_t)work->data[object->symbols.start + i * size + size - 1]) {
        uint8_t *symbol = work->data + object->symbols.start + i * size;
        uint64_t number = sm_load(symbol + 12, size - 16, false) - 1;
        bool defines_section = symbol[size - 2] == STATIC && symbol[size - 1] &&
                               !sm_load(symbol + 8, 4, false) && number < object->sections.count;
        if (!defines_section)
            continue;
        const sm_section *section = &object->sections.items[number];
        if (number == object->map_sections.items[0])
            *map_symbol = i;
        uint32_t hash =
            section->is_code && section->flags & IS_COMDAT ? hash_records(listed, section) : 0;
        if (hash)
            sm_store(symbol + size + CHECKSUM_AT, 4, false, hash);
    }
}

static void move_offset(uint8_t *field)
{
    uint64_t offset = sm_load(field, 4, false);
    sm_store(field, 4, false, offset ? offset + SM_COFF_SECTION_HEADER_SIZE : 0);
}

/* Its header goes after the others, which moves the rest of the file. Its contents go at the end.
 */
static sm_status add_keeper(job *work, const sm_object *object, uint64_t map_symbol, sm_error *err)
{
    header_layout header = layout_of(object);
    size_t count = object->sections.count, end = header.size + count * SM_COFF_SECTION_HEADER_SIZE;
    uint64_t contents = work->size + SM_COFF_SECTION_HEADER_SIZE;
    if ((header.count_size == 2 && count >= MOST_SECTIONS) || contents > INT32_MAX)
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "it has no room for another section; split its module");
    sm_output *out = &work->grown;
    sm_put_bytes(out, work->data, end);
    sm_put_bytes(out, SM_COFF_KEEPER_SECTION, 8);
    const uint32_t fields[] = {
        0, 0, 4, (uint32_t)contents, (uint32_t)contents + 4, 0, 1, ALIGNED_READ_ONLY_DATA};
    for (size_t i = 0; i < SM_COUNT(fields); i++)
        sm_put(out, 4, fields[i]);
    sm_put_bytes(out, work->data + end, work->size - end);
    sm_put(out, 8, 0); /* The section's one word, and where its relocation applies. */
    sm_put(out, 4, map_symbol);
    sm_put(out, 2, ADDRESS_FROM_BASE);
    SM_TRY(sm_output_status(out, err));

    sm_store(out->items + header.count_at, header.count_size, false, count + 1);
    move_offset(out->items + header.symbols_at);
    for (size_t at = header.size; at < end; at += SM_COFF_SECTION_HEADER_SIZE) {
        for (size_t field = 20; field <= 28; field += 4) /* Contents, relocations, lines. */
            move_offset(out->items + at + field);
    }
    work->is_changed = true;
    return SM_OK;
}

static sm_status prepare(job *work, const sm_object *object, sm_error *err)
{
    if (object->info.cpu != SM_CPU_X86_64)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "it is %s, and of COFF only x86-64's is prepared", object->info.format);
    if (!object->maps.count || sm_object_find_section(object, SM_COFF_KEEPER_SECTION))
        return SM_OK;
    if (!sm_fits(object->symbols.start, object->symbols.size, work->size))
        return SM_BAD_FILE(err, object->symbols.start, "truncated: the symbols run past the end");
    if (object->coff.symbol_size == 18 && sm_load(work->data + 16, 2, false))
        return SM_BAD_FILE(err, 16, "an object has an image's header");

    sm_file_module file;
    sm_function_list listed = {0};
    uint64_t map_symbol = UINT64_MAX;
    sm_status status = sm_file_module_init(&file, object, 0, err);
    if (status == SM_OK)
        status = sm_list_functions(&listed, &file.source, err);
    if (status == SM_OK)
        visit_section_symbols(work, object, &listed, &map_symbol);
    sm_function_list_fini(&listed);
    sm_file_module_fini(&file);
    SM_TRY(status);
    if (map_symbol == UINT64_MAX)
        return SM_BAD_FILE(err, object->symbols.start, "the map's section has no symbol");
    return add_keeper(work, object, map_symbol, err);
}

sm_status prepare_coff_object(job *work, sm_error *err)
{
    sm_object *object;
    SM_TRY(sm_object_create(read_coff, (sm_bytes){work->data, work->size}, &object, err));
    sm_status status = prepare(work, object, err);
    sm_object_destroy(object);
    return status;
}
