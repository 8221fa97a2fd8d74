/* The true addresses of a map's functions. */
#include "format/layout.h"
#include "object/object.h"

/*
 * Some linkers give a function that they dropped its offset in its section for an address. So a
 * compacted map comes with two words for each function: its address again, and its section's.
 */
static bool forget_dropped_functions(const sm_blob *blob, uint8_t *buffer, sm_reader *liveness)
{
    for (uint32_t i = 0; i < blob->function_count; i++) {
        sm_function function = sm_blob_function(blob, i);
        if (sm_read(liveness, 8) != function.address)
            return false;
        if (sm_read_signed(liveness, 8) <= 0)
            sm_store(buffer + function.offset, 8, false, 0);
    }
    return !liveness->overrun;
}

sm_status sm_object_relocate_functions(const sm_object *object, size_t map, uint8_t *buffer,
                                       sm_error *err)
{
    const sm_map_section *stored = &object->maps.items[map];
    bool has_liveness = object->is_compacted && !object->info.is_relocatable;
    const sm_section *section =
        has_liveness ? sm_object_find_section(object, SM_LIVENESS_SECTION) : NULL;
    sm_reader liveness =
        sm_object_reader(object, section ? section->offset : 0, section ? section->stored_size : 0);

    sm_parser parser;
    sm_parser_init(&parser, stored->data, stored->size, object->info.order);
    /* Whoever reads the map will meet the same error, and report it. */
    for (sm_blob blob; sm_parser_more(&parser) && sm_parser_next(&parser, &blob, NULL) == SM_OK;) {
        memcpy(buffer + blob.offset, blob.data, (size_t)sm_constants_offset(&blob));
        if (has_liveness && !forget_dropped_functions(&blob, buffer, &liveness))
            return SM_FAIL(err, SM_ERR_MALFORMED, blob.offset,
                           "the section " SM_LIVENESS_SECTION " does not match the map; keep both "
                           "sections, whole and in order, until smprep --index has run");
    }
    if (!object->format || has_liveness || object->prebuilt.data)
        return SM_OK;
    section = &object->sections.items[object->map_sections.items[map]];
    return object->format->relocate(object, section, buffer, stored->size, err);
}
