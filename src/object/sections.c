/* What the readers of all formats share. */
#include "object/object.h"

void sm_object_set_target(sm_object *object, const sm_target_name *names, uint32_t machine,
                          unsigned bits, bool big_endian)
{
    while (names->bits != bits ||
           (names->machine && (names->machine != machine || names->big_endian != big_endian)))
        names++;
    object->info.format = names->format;
    object->info.arch = names->arch;
    object->info.address_bits = bits;
    object->info.order = big_endian ? SM_ORDER_BIG : SM_ORDER_LITTLE;
}

sm_status sm_object_add_map(sm_object *object, const char *name, uint64_t offset, uint64_t size,
                            uint64_t address, sm_error *err)
{
    if (size == 0)
        return SM_OK;
    if (!sm_fits(offset, size, object->file.size))
        return SM_BAD_FILE(err, offset, "truncated: %s has %" PRIu64 " bytes, past the file's end",
                           name, size);
    /* Many headers for the same bytes would make the work quadratic. */
    object->map_bytes += size;
    if (object->map_bytes > object->file.size)
        return SM_BAD_FILE(err, offset, "several %s sections overlap", name);
    sm_map_section map = {name, object->file.data + offset, (size_t)size, address};
    return SM_APPEND(&object->maps, map) ? SM_OK : SM_OUT_OF_MEMORY(err);
}
