#include "inspect/elf_module.h"

#define WORK_PER_BYTE 256

const sm_arch *sm_object_arch(const sm_object *object)
{
    if (object->info.kind != SM_OBJECT_ELF || object->info.address_bits != 64 || object->big_endian)
        return NULL;
    return sm_arch_for_machine(object->machine);
}

static sm_status read_unwind_data(sm_elf_module *module, sm_error *err)
{
    const sm_object *object = module->object;
    const sm_section *section = sm_object_find_section(object, ".eh_frame");
    if (!section)
        return SM_OK;
    SM_TRY(sm_section_contents(object, section, &module->eh_frame, err));
    sm_unwind_bytes eh_frame = {module->eh_frame.bytes.data, module->eh_frame.bytes.size,
                                module->bias + section->address};

    sm_bytes bytes;
    section = sm_object_find_section(object, ".eh_frame_hdr");
    if (section && sm_section_bytes(object, section, &bytes, NULL) == SM_OK) {
        sm_unwind_bytes header = {bytes.data, bytes.size, module->bias + section->address};
        if (eh_frame.address && sm_eh_frame_hdr_target(header) == eh_frame.address) {
            sm_fde_table_from_header(&module->unwind, header, eh_frame);
            return SM_OK;
        }
    }
    return sm_fde_table_build(&module->unwind, eh_frame, err);
}

sm_status sm_elf_module_init(sm_elf_module *module, const sm_object *object, uint64_t bias,
                             sm_error *err)
{
    *module = (sm_elf_module){
        .object = object, .bias = bias, .work_left = WORK_PER_BYTE * object->file.size};
    for (size_t i = 0; i < object->maps.count; i++) {
        size_t size = object->maps.items[i].size;
        uint8_t *copy = SM_RESERVE(&module->maps, 1) ? malloc(size) : NULL;
        if (!copy)
            return SM_OUT_OF_MEMORY(err);
        module->maps.items[module->maps.count++] = (sm_bytes){copy, size};
        SM_TRY(sm_object_relocate_map(object, i, copy, err));
    }
    return sm_object_arch(object) ? read_unwind_data(module, err) : SM_OK;
}

void sm_elf_module_fini(sm_elf_module *module)
{
    for (size_t i = 0; i < module->maps.count; i++)
        free((void *)module->maps.items[i].data);
    free(module->maps.items);
    free(module->eh_frame.owned);
    sm_fde_table_fini(&module->unwind);
}

static sm_status find_fde(void *data, uint64_t pc, sm_fde *fde, sm_error *err)
{
    return sm_fde_table_find(&((sm_elf_module *)data)->unwind, pc, fde, err);
}

static sm_status resolve(void *data, const uint8_t *field, uint64_t *address, sm_error *err)
{
    (void)field, (void)err;
    if (*address)
        *address += ((sm_elf_module *)data)->bias;
    return SM_OK;
}

static const uint8_t *find_code(void *data, uint64_t address, uint64_t size)
{
    const sm_elf_module *module = data;
    return sm_object_code(module->object, address - module->bias, size);
}

sm_source sm_elf_module_source(sm_elf_module *module)
{
    return (sm_source){.sections = module->maps.items,
                       .section_count = module->maps.count,
                       .order = module->object->info.order,
                       .work_left = &module->work_left,
                       .find_fde = find_fde,
                       .resolve = resolve,
                       .find_code = find_code,
                       .data = module};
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
