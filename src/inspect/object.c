#include "object/object.h"

static sm_status read_object(sm_object *object, sm_error *err)
{
    sm_file_type type = sm_identify(object->file);
    switch (type) {
    case SM_FILE_ELF:
        return sm_read_elf(object, err);
    case SM_FILE_MACH_O:
        return sm_read_mach_o(object, err);
    case SM_FILE_COFF:
    case SM_FILE_BIG_COFF:
    case SM_FILE_PE:
        return sm_read_coff(object, type, err);
    case SM_FILE_BITCODE:
    case SM_FILE_IR:
        return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                       "this is LLVM %s, which has no stack map yet; compile it with llc "
                       "-filetype=obj",
                       type == SM_FILE_IR ? "IR" : "bitcode");
    case SM_FILE_PROFILE:
        return SM_FAIL(
            err, SM_ERR_NO_MAP, 0,
            "this is a coverage profile; give each to smdump with a --coverage of its own");
    case SM_FILE_ARCHIVE:
    case SM_FILE_THIN_ARCHIVE:
    case SM_FILE_FAT:
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "an archive or fat file is where an object should be; only a fat file may "
                       "hold archives, and nothing may hold more");
    default:
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "not an ELF, Mach-O, COFF or PE file");
    }
}

static sm_status read_bare_section(sm_object *object, sm_error *err)
{
    object->info = (sm_object_info){.kind = SM_OBJECT_RAW,
                                    .format = "raw",
                                    .arch = "unknown",
                                    .address_bits = 64,
                                    .order = SM_ORDER_DETECT};
    sm_section section = {.size = object->file.size, .stored_size = object->file.size};
    return sm_object_add_section(object, &section, "raw section", err);
}

static sm_status open_with(sm_status (*read)(sm_object *object, sm_error *err), sm_bytes file,
                           sm_object **out, sm_error *err)
{
    *out = NULL;
    sm_object *object = calloc(1, sizeof *object);
    if (!object)
        return SM_OUT_OF_MEMORY(err);
    object->file = file;
    sm_status status = read(object, err);
    if (status == SM_OK)
        status = sm_object_finish(object, err);
    if (status == SM_OK)
        *out = object;
    else
        sm_object_close(object);
    return status;
}

sm_status sm_object_open(const void *bytes, size_t size, sm_object **out, sm_error *err)
{
    return open_with(read_object, (sm_bytes){bytes, size}, out, err);
}

sm_status sm_object_open_raw(const void *bytes, size_t size, sm_object **out, sm_error *err)
{
    return open_with(read_bare_section, (sm_bytes){bytes, size}, out, err);
}

void sm_object_close(sm_object *object)
{
    if (!object)
        return;
    free(object->sections.items);
    free(object->code.items);
    free(object->maps.items);
    free(object->map_sections.items);
    free(object->descriptors.owned);
    free(object);
}

const sm_object_info *sm_object_get_info(const sm_object *object)
{
    return &object->info;
}

sm_status sm_object_relocate_map(const sm_object *object, size_t map, void *buffer, sm_error *err)
{
    if (map >= object->maps.count)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the object has no map %zu", map);
    const sm_map_section *stored = &object->maps.items[map];
    memcpy(buffer, stored->data, stored->size);
    if (!object->format)
        return SM_OK;
    const sm_section *section = &object->sections.items[object->map_sections.items[map]];
    return object->format->relocate(object, section, buffer, stored->size, err);
}

const char *sm_object_section_at(const sm_object *object, uint64_t address, uint64_t *listed)
{
    const sm_section *section = sm_object_code_section(object, address);
    *listed = section && object->is_laid_out ? address - section->address : address;
    return section ? sm_section_name(section) : NULL;
}
