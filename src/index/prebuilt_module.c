#include "index/prebuilt_module.h"

/* A static program has no search index for its unwind data, so only the header says where it is. */
static sm_status find_unwind_data(const sm_loaded_object *object, const sm_prebuilt *prebuilt,
                                  sm_unwind_table *table, sm_error *err)
{
    sm_loaded_sections sections = {0};
    SM_TRY(sm_find_loaded_sections(object, false, &sections, err));
    uint64_t address = object->bias + prebuilt->unwind_address;
    if (!sections.unwind.section.size && prebuilt->unwind_size)
        sections.unwind.section =
            (sm_unwind_bytes){sm_pointer(address), prebuilt->unwind_size, address};
    return sm_unwind_table_init(table, &sections.unwind, err);
}

sm_status sm_use_prebuilt_index(const sm_index *index, const sm_loaded_object *object,
                                sm_object_module *loaded, const sm_prebuilt **prebuilt,
                                sm_error *err)
{
    SM_TRY(sm_prebuilt_open(object->room, (uintptr_t)object->room.data - object->bias,
                            index->registry.arch, prebuilt, err));
    const sm_prebuilt *used = *prebuilt;
    sm_code_outline outline = {object->code_end - object->bias, object->unwind_index,
                               (uintptr_t)object->unwind_index.data - object->bias};
    SM_TRY(sm_prebuilt_check_code(used, outline, err));
    SM_TRY(sm_check_handlers(&index->options, used->flags & SM_PREBUILT_HAS_NARROW_ROOTS,
                             used->flags & SM_PREBUILT_HAS_OBJECTS, err));
    SM_TRY(find_unwind_data(object, used, &loaded->unwind, err));

    sm_module *module = &loaded->module;
    if (used->managed.size)
        module->managed = (sm_span){object->bias + used->managed.start, used->managed.size};

    /* Scans use it until the next sync, whatever has become of the object and its file. */
    if (object->fingerprint.place) {
        size_t size = sm_prebuilt_size(used);
        void *copy = sm_allocate_for_scans(size);
        if (!copy)
            return SM_OUT_OF_MEMORY(err);
        used = memcpy(copy, used, size);
        module->safepoints.copied_index = (sm_bytes){copy, size};
    }
    return sm_prebuilt_place(used, object->bias, &module->safepoints, err);
}
