#include "inspect/file_module.h"

#include "object/coff.h"

#define WORK_PER_BYTE 256

static sm_record_class class_in_index(const sm_record *record, void *object)
{
    return (sm_record_class)((const sm_object *)object)->record_classes[record->index];
}

static bool read_image(uint64_t address, void *out, size_t size, void *data)
{
    const sm_object *object = data;
    sm_reader in = sm_pe_reader(object, address - object->image_base);
    const uint8_t *bytes = sm_read_bytes(&in, size);
    return !size || (bytes && memcpy(out, bytes, size));
}

static sm_status read_pdata(sm_file_module *module, sm_error *err)
{
    const sm_object *object = module->object;
    sm_span rows = object->coff.exceptions;
    sm_reader in = sm_pe_reader(object, rows.start);
    module->image = (sm_memory){read_image, (void *)object};
    sm_unwind_data data = {&sm_pdata_format, .pdata = {sm_read_bytes(&in, rows.size),
                                                       rows.size / sizeof(sm_pdata_row),
                                                       object->image_base, &module->image, 0}};
    if (rows.size && !data.pdata.rows)
        return SM_BAD_FILE(err, in.offset, "the exception table lies outside its section");
    return sm_unwind_table_init(&module->unwind, &data, err);
}

static bool read_code(uint64_t address, void *out, size_t size, void *object)
{
    const uint8_t *code = sm_object_code(object, address, size);
    return code && memcpy(out, code, size);
}

static sm_status read_compact(sm_file_module *module, sm_error *err)
{
    const sm_object *object = module->object;
    sm_span starts = object->mach_o.function_starts;
    if (!starts.size || !sm_fits(starts.start, starts.size, object->file.size))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, SM_NO_FUNCTION_STARTS);
    module->image = (sm_memory){read_code, (void *)object};
    sm_unwind_data data = {&sm_compact_format,
                           .compact = {module->source.arch,
                                       .base = object->image_base,
                                       {object->file.data + starts.start, starts.size},
                                       &module->image}};
    const sm_section *section = sm_object_find_section(object, "__unwind_info");
    if (section)
        SM_TRY(sm_section_bytes(object, section, &data.compact.info, err));
    sm_bytes fdes;
    if ((section = sm_object_find_section(object, "__eh_frame"))) {
        SM_TRY(sm_section_bytes(object, section, &fdes, err));
        data.section = (sm_unwind_bytes){fdes.data, fdes.size, section->address};
    }
    return sm_unwind_table_init(&module->unwind, &data, err);
}

static sm_status read_unwind_data(sm_file_module *module, sm_error *err)
{
    const sm_object *object = module->object;
    if (object->info.kind != SM_OBJECT_ELF)
        return (object->info.kind == SM_OBJECT_COFF ? read_pdata : read_compact)(module, err);
    const sm_section *section = sm_object_find_section(object, ".eh_frame");
    if (!section)
        return SM_OK;
    SM_TRY(sm_section_relocated(object, section, &module->eh_frame, err));
    sm_unwind_bytes eh_frame = {module->eh_frame.bytes.data, module->eh_frame.bytes.size,
                                module->bias + section->address};

    sm_bytes bytes;
    sm_unwind_bytes index = {0};
    section = sm_object_find_section(object, ".eh_frame_hdr");
    if (section && sm_section_bytes(object, section, &bytes, NULL) == SM_OK)
        index = (sm_unwind_bytes){bytes.data, bytes.size, module->bias + section->address};
    return sm_unwind_table_init(
        &module->unwind,
        &(sm_unwind_data){&sm_eh_frame_format, .section = eh_frame, .index = index}, err);
}

static sm_status find_function(sm_source *source, sm_code_address start, sm_unwind_entry *entry,
                               sm_ownership *ownership, sm_error *err)
{
    (void)ownership;
    return sm_unwind_find(&((sm_file_module *)source)->unwind, start, entry, err);
}

/* Fields are asked for in order, so the search goes on from the last map. */
static sm_status resolve(sm_source *source, const uint8_t *field, uint64_t *address, sm_error *err)
{
    (void)err;
    sm_file_module *module = (sm_file_module *)source;
    const sm_bytes *maps = module->maps.items;
    size_t at = module->last_map;
    while (!sm_fits((uintptr_t)field - (uintptr_t)maps[at].data, SM_WORD, maps[at].size))
        at = (at + 1) % module->maps.count;
    module->last_map = at;
    if (module->object->format)
        *address = sm_load(module->relocated.items[at] + (field - maps[at].data), SM_WORD,
                           module->object->big_endian);
    if (*address)
        *address += module->bias;
    return SM_OK;
}

static const uint8_t *find_code(sm_source *source, uint64_t address, uint64_t size)
{
    const sm_file_module *module = (sm_file_module *)source;
    return sm_object_code(module->object, address - module->bias, size);
}

sm_status sm_file_module_init(sm_file_module *module, const sm_object *object, uint64_t bias,
                              sm_error *err)
{
    *module = (sm_file_module){
        .source = {.arch = sm_object_arch(object),
                   .options = &module->options,
                   .order = object->info.order,
                   .origin = bias + (object->info.kind != SM_OBJECT_ELF ? object->image_base : 0),
                   .is_linked = true,
                   .lends_sections = true,
                   .work_left = &module->work_left,
                   .resolve = resolve,
                   .find_function = find_function,
                   .find_code = find_code},
        .options = sm_reading_options(),
        .object = object,
        .bias = bias,
        .work_left = WORK_PER_BYTE * object->file.size};
    if (object->record_classes) {
        module->options.classify = class_in_index;
        module->options.data = (void *)object;
        if (sm_object_prebuilt(object)->flags & SM_PREBUILT_TRUSTS_STACK_SIZES)
            module->options.flags |= SM_INDEX_TRUST_STACK_SIZES;
    }
    for (size_t i = 0; i < object->maps.count; i++) {
        sm_bytes map = {object->maps.items[i].data, object->maps.items[i].size};
        bool has_room = SM_APPEND(&module->maps, map) && SM_RESERVE(&module->relocated, 1);
        /* Only function addresses need relocating, so the records' pages are never touched. */
        uint8_t *buffer = has_room ? calloc(1, map.size) : NULL;
        if (!buffer)
            return SM_OUT_OF_MEMORY(err);
        module->relocated.items[module->relocated.count++] = buffer;
        /* Until such a linker has run, the records' offsets are relocations too. */
        if (object->info.is_relocatable && module->source.arch &&
            module->source.arch->linker_shortens_code)
            module->maps.items[i].data = memcpy(buffer, map.data, map.size);
        if (object->format)
            SM_TRY(sm_object_relocate_functions(object, i, buffer, err));
    }
    module->source.sections = module->maps.items;
    module->source.section_count = module->maps.count;
    return module->source.arch ? read_unwind_data(module, err) : SM_OK;
}

void sm_file_module_fini(sm_file_module *module)
{
    for (size_t i = 0; i < module->relocated.count; i++)
        free(module->relocated.items[i]);
    free(module->relocated.items);
    free(module->maps.items);
    free(module->eh_frame.owned);
    sm_unwind_table_fini(&module->unwind);
}

static void ignore_narrow(uint32_t *slot, void *data)
{
    (void)slot, (void)data;
}

static void ignore_object(void *object, void *data)
{
    (void)object, (void)data;
}

sm_index_options sm_reading_options(void)
{
    return (sm_index_options){.size = sizeof(sm_index_options),
                              .flags = SM_INDEX_STATEPOINTS_BY_SHAPE,
                              .visit_narrow = ignore_narrow,
                              .visit_object = ignore_object};
}
