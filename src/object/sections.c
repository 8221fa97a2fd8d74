/* What the readers of all formats share. */
#include "base/scan_memory.h"
#include "object/object.h"

#define FIRST_ADDRESS 0x1000
#define SECTION_GAP 16

void sm_object_set_target(sm_object *object, const sm_target_name *names, uint32_t machine,
                          unsigned bits, bool big_endian)
{
    while (names->bits != bits ||
           (names->machine && (names->machine != machine || names->big_endian != big_endian)))
        names++;
    object->machine = machine;
    object->big_endian = big_endian;
    object->info.cpu = names->cpu;
    object->info.format = names->format;
    object->info.arch = names->arch;
    object->info.address_bits = bits;
    object->info.order = big_endian ? SM_ORDER_BIG : SM_ORDER_LITTLE;
}

void sm_object_set_build_id(sm_object *object, sm_bytes id)
{
    for (size_t i = 0; i < id.size && !object->info.build_id_size; i++) {
        if (id.data[i]) {
            object->info.build_id = id.data;
            object->info.build_id_size = id.size;
        }
    }
}

sm_status sm_object_add_section(sm_object *object, const sm_section *section, const char *map_name,
                                sm_error *err)
{
    if (!SM_APPEND(&object->sections, *section))
        return SM_OUT_OF_MEMORY(err);
    if (!map_name || section->stored_size == 0)
        return SM_OK;

    sm_bytes bytes;
    SM_TRY(sm_section_bytes(object, section, &bytes, err));
    /* Many headers for the same bytes would make the work quadratic. */
    object->map_bytes += bytes.size;
    if (object->map_bytes > object->file.size)
        return SM_BAD_FILE(err, section->offset, "several %s sections overlap", map_name);
    sm_map_section map = {map_name, bytes.data, bytes.size, section->address};
    if (!SM_APPEND(&object->maps, map) ||
        !SM_APPEND(&object->map_sections, object->sections.count - 1))
        return SM_OUT_OF_MEMORY(err);
    return SM_OK;
}

/* Address 0 means a discarded function, and a return address can lie at a section's very end. */
void sm_object_lay_out(sm_object *object, sm_section *section, uint64_t *next)
{
    object->is_laid_out = true;
    section->address = sm_max(*next, FIRST_ADDRESS);
    *next = sm_align_up(section->address + section->size + SECTION_GAP, SECTION_GAP);
}

sm_status sm_object_count_relocations(sm_object *object, uint64_t offset, uint64_t size,
                                      sm_error *err)
{
    if (size && (!sm_fits(offset, size, object->file.size) ||
                 (object->relocation_bytes += size) > object->file.size))
        return SM_BAD_FILE(err, offset, "relocation tables overlap, or run past the file's end");
    return SM_OK;
}

sm_bytes sm_object_strings(const sm_object *object, uint64_t offset, uint64_t size)
{
    if (!sm_fits(offset, size, object->file.size))
        return (sm_bytes){0};
    const uint8_t *start = object->file.data + offset;
    const uint8_t *last = memrchr(start, 0, (size_t)size);
    return (sm_bytes){start, last ? (size_t)(last - start) + 1 : 0};
}

static int by_address(const void *a, const void *b)
{
    return SM_COMPARE((*(const sm_section *const *)a)->address,
                      (*(const sm_section *const *)b)->address);
}

static sm_status finish(sm_object *object, sm_error *err)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        const sm_section *section = &object->sections.items[i];
        if (section->is_code && section->size && !SM_APPEND(&object->code, section))
            return SM_OUT_OF_MEMORY(err);
    }
    SM_SORT(&object->code, by_address);
    object->info.maps = object->maps.items;
    object->info.map_count = object->maps.count;
    return SM_OK;
}

sm_status sm_object_create(sm_object_reader_fn *read, sm_bytes file, sm_object **out, sm_error *err)
{
    *out = NULL;
    sm_object *object = calloc(1, sizeof *object);
    if (!object)
        return SM_OUT_OF_MEMORY(err);
    object->file = file;
    sm_status status = read(object, err);
    if (status == SM_OK)
        status = finish(object, err);
    if (status == SM_OK)
        *out = object;
    else
        sm_object_destroy(object);
    return status;
}

void sm_object_destroy(sm_object *object)
{
    if (!object)
        return;
    free(object->sections.items);
    free(object->code.items);
    free(object->maps.items);
    free(object->map_sections.items);
    free(object->descriptors.owned);
    sm_free_for_scans(object->prebuilt.data);
    free(object->unpacked_map);
    free(object->record_classes);
    free(object);
}

sm_reader sm_object_reader(const sm_object *object, uint64_t offset, uint64_t size)
{
    bool fits = sm_fits(offset, size, object->file.size);
    sm_reader in = sm_reader_at(object->file.data, fits ? (size_t)(offset + size) : 0, offset,
                                object->big_endian);
    in.overrun = !fits;
    return in;
}

const sm_section *sm_object_find_section(const sm_object *object, const char *name)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        if (strcmp(sm_section_name(&object->sections.items[i]), name) == 0)
            return &object->sections.items[i];
    }
    return NULL;
}

const sm_section *sm_object_debug_section(const sm_object *object, const char *ending)
{
    static const char *const prefixes[] = {".debug_", ".zdebug_", "__debug_"};
    for (size_t i = 0; i < object->sections.count; i++) {
        const sm_section *section = &object->sections.items[i];
        const char *name = sm_section_name(section);
        /* An object's type units are each in a group, under the same name as the rest. */
        if (!section->stored_size || section->is_in_group)
            continue;
        for (size_t p = 0; p < SM_COUNT(prefixes); p++) {
            size_t length = strlen(prefixes[p]);
            size_t most = section->long_name ? strlen(ending) + 1 : SM_SHORT_NAME - length;
            if (!strncmp(name, prefixes[p], length) && !strncmp(name + length, ending, most))
                return section;
        }
    }
    return NULL;
}

static int at_or_after(const void *address, const void *section)
{
    return *(const uint64_t *)address >= (*(const sm_section *const *)section)->address ? 1 : -1;
}

const sm_section *sm_object_code_section(const sm_object *object, uint64_t address)
{
    size_t passed = sm_lower_bound(&address, object->code.items, object->code.count,
                                   sizeof(const sm_section *), at_or_after);
    const sm_section *section = passed ? object->code.items[passed - 1] : NULL;
    return section && address - section->address < section->size ? section : NULL;
}

sm_status sm_section_bytes(const sm_object *object, const sm_section *section, sm_bytes *bytes,
                           sm_error *err)
{
    uint64_t offset = section->stored_size ? section->offset : 0;
    if (!sm_fits(offset, section->stored_size, object->file.size))
        return SM_BAD_FILE(err, offset,
                           "truncated: %.64s has %" PRIu64 " bytes, past the file's end",
                           sm_section_name(section), section->stored_size);
    *bytes = (sm_bytes){object->file.data + offset, (size_t)section->stored_size};
    return SM_OK;
}

sm_status sm_section_relocated(const sm_object *object, const sm_section *section,
                               sm_contents *contents, sm_error *err)
{
    *contents = (sm_contents){0};
    SM_TRY(sm_section_bytes(object, section, &contents->bytes, err));
    size_t size = contents->bytes.size;
    if (!section->relocations_size)
        return SM_OK;
    uint8_t *copy = malloc(size + 1);
    if (!copy)
        return SM_OUT_OF_MEMORY(err);
    memcpy(copy, contents->bytes.data, size);
    sm_status status = object->format->relocate(object, section, copy, size, err);
    *contents = status == SM_OK ? (sm_contents){{copy, size}, copy} : (sm_contents){0};
    if (status != SM_OK)
        free(copy);
    return status;
}

const uint8_t *sm_object_code(const sm_object *object, uint64_t address, uint64_t size)
{
    const sm_section *section = sm_object_code_section(object, address);
    sm_bytes bytes;
    if (!section || sm_section_bytes(object, section, &bytes, NULL) != SM_OK ||
        !sm_fits(address - section->address, size, bytes.size))
        return NULL;
    return bytes.data + (address - section->address);
}

const sm_arch *sm_object_arch(const sm_object *object)
{
    const sm_object_info *info = &object->info;
    if (!object->format || info->address_bits != 64 || object->big_endian)
        return NULL;
    if (info->kind == SM_OBJECT_ELF)
        return sm_arch_for_machine(object->machine);
    /* In these formats the unwind data is whole only once it is linked. */
    if (info->is_relocatable)
        return NULL;
    if (info->cpu == SM_CPU_X86_64)
        return info->kind == SM_OBJECT_COFF ? &sm_arch_win64 : &sm_arch_x86_64;
    return info->cpu == SM_CPU_AARCH64 && info->kind == SM_OBJECT_MACH_O ? &sm_arch_aarch64 : NULL;
}
