/* Reading the prebuilt index of a linked ELF file. */
#include "inspect/file_module.h"

sm_status sm_object_read_index(sm_object *object, sm_error *err)
{
    const sm_arch *arch = sm_object_arch(object);
    sm_bytes room = sm_object_room(object);
    if (!arch || !room.data || sm_room_is_empty(room))
        return SM_OK;
    /* The caller's bytes need not be aligned. */
    void *copy = sm_allocate_for_scans(room.size + 1);
    if (!copy)
        return SM_OUT_OF_MEMORY(err);
    object->prebuilt = (sm_bytes){memcpy(copy, room.data, room.size), room.size};
    const sm_prebuilt *index;
    SM_TRY(sm_prebuilt_open(object->prebuilt, object->room.address, arch, &index, err));
    SM_TRY(sm_prebuilt_check_code(index, sm_object_outline(object), err));
    return sm_prebuilt_check(index, arch, err);
}
