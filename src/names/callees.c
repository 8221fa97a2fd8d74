#include "names/callees.h"

#define LONGEST_CALL 6

static int by_place(const void *a, const void *b)
{
    return SM_COMPARE(((const sm_reference *)a)->place, ((const sm_reference *)b)->place);
}

static void note_import(const sm_reference *reference, void *data)
{
    sm_imports *imports = data;
    imports->is_out_of_memory |= !SM_APPEND(&imports->slots, *reference);
}

static const char *import_at(sm_imports *imports, const sm_object *object, uint64_t slot)
{
    if (!imports->is_read) {
        sm_elf_each_reference(object, note_import, imports);
        SM_SORT(&imports->slots, by_place);
        imports->is_read = true;
    }
    const sm_reference *found = imports->slots.count
                                    ? bsearch(&(sm_reference){.place = slot}, imports->slots.items,
                                              imports->slots.count, sizeof *found, by_place)
                                    : NULL;
    return found ? found->name : NULL;
}

const char *sm_find_callee(sm_imports *imports, const sm_object *object, uint64_t return_address,
                           uint64_t *address)
{
    const sm_arch *arch = object->info.is_relocatable ? NULL : sm_object_arch(object);
    *address = 0;
    for (uint64_t size = 1; arch && size <= LONGEST_CALL; size++) {
        const uint8_t *code = sm_object_code(object, return_address - size, size);
        sm_named_call call =
            code ? arch->read_call(code, size, return_address - size) : (sm_named_call){0};
        if (call.size != size)
            continue;
        uint64_t slot = sm_object_slot_of_call(object, call);
        *address = slot ? 0 : call.target;
        return slot ? import_at(imports, object, slot) : NULL;
    }
    return NULL;
}
