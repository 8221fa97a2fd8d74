#include "index/prebuilt_module.h"

/* A static program has no search index for its unwind data, so only the header says where it is. */
static sm_status find_unwind_data(const sm_loaded_object *object, const sm_prebuilt *prebuilt,
                                  sm_module *module, sm_error *err)
{
    sm_loaded_sections sections = {0};
    SM_TRY(sm_find_loaded_sections(object, false, &sections, err));
    uint64_t address = object->bias + prebuilt->unwind_address;
    if (!sections.unwind.section.size && prebuilt->unwind_size)
        sections.unwind.section =
            (sm_unwind_bytes){sm_pointer(address), prebuilt->unwind_size, address};
    return sm_unwind_table_init(&module->unwind, &sections.unwind, err);
}

sm_status sm_use_prebuilt_index(const sm_index *index, const sm_loaded_object *object,
                                sm_module *module, const sm_prebuilt **prebuilt, sm_error *err)
{
    SM_TRY(sm_prebuilt_open(object->room, (uintptr_t)object->room.data - object->bias,
                            index->registry.arch, prebuilt, err));
    const sm_prebuilt *used = *prebuilt;
    SM_TRY(sm_check_handlers(&index->options, used->flags & SM_PREBUILT_HAS_NARROW_ROOTS,
                             used->flags & SM_PREBUILT_HAS_OBJECTS, err));
    SM_TRY(find_unwind_data(object, used, module, err));

    if (used->managed.size)
        module->managed = (sm_span){object->bias + used->managed.start, used->managed.size};

    sm_kept_bytes *kept = &module->safepoints.kept;
    if (object->fingerprint.place) {
        if (!sm_keep_bytes(kept, (sm_bytes){object->room.data, sm_prebuilt_size(used)}))
            return SM_OUT_OF_MEMORY(err);
        used = (const sm_prebuilt *)kept->data;
    }
    return sm_prebuilt_place(used, object->bias, &module->safepoints, err);
}
