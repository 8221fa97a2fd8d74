#include "inspect/file_module.h"
#include "inspect/unpack_index.h"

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

static sm_status read_and_unpack(sm_object *object, sm_error *err)
{
    SM_TRY(sm_read_object(object, err));
    SM_TRY(sm_object_read_index(object, err));
    const sm_prebuilt *index = sm_object_prebuilt(object);
    if (index && !object->sections.count)
        SM_TRY(sm_object_sections_from_segments(
            object, (sm_span){index->unwind_address, index->unwind_size}, err));
    return index ? sm_object_unpack_index(object, err) : SM_OK;
}

sm_status sm_object_open(const void *bytes, size_t size, sm_object **out, sm_error *err)
{
    return sm_object_create(read_and_unpack, (sm_bytes){bytes, size}, out, err);
}

sm_status sm_object_open_raw(const void *bytes, size_t size, sm_object **out, sm_error *err)
{
    return sm_object_create(read_bare_section, (sm_bytes){bytes, size}, out, err);
}

void sm_object_close(sm_object *object)
{
    sm_object_destroy(object);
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
    return sm_object_relocate_functions(object, map, buffer, err);
}

const char *sm_object_section_at(const sm_object *object, uint64_t address, uint64_t *listed)
{
    const sm_section *section = sm_object_code_section(object, address);
    *listed = section && object->is_laid_out ? address - section->address : address;
    return section ? sm_section_name(section) : NULL;
}
