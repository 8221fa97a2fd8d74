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

sm_status sm_object_open(const void *bytes, size_t size, sm_object **out, sm_error *err)
{
    *out = NULL;
    sm_object *object = calloc(1, sizeof *object);
    if (!object)
        return SM_OUT_OF_MEMORY(err);
    object->file = (sm_bytes){bytes, size};
    sm_status status = read_object(object, err);
    if (status != SM_OK) {
        sm_object_close(object);
        return status;
    }
    object->info.maps = object->maps.items;
    object->info.map_count = object->maps.count;
    *out = object;
    return SM_OK;
}

void sm_object_close(sm_object *object)
{
    if (object)
        free(object->maps.items);
    free(object);
}

const sm_object_info *sm_object_get_info(const sm_object *object)
{
    return &object->info;
}
