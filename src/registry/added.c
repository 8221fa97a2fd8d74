/* Code that a runtime adds itself. Each function is a range, as a JIT may interleave modules. */
#include "registry/descriptor.h"
#include "registry/registry.h"

/* libgcc's search of the loaded objects and of what __register_frame was given. */
struct dwarf_eh_bases {
    void *text, *data, *function;
};
const void *_Unwind_Find_FDE(void *pc, struct dwarf_eh_bases *bases);

typedef struct extent {
    uint64_t start, end;
    const void *fde;
} extent;

typedef struct addition {
    const sm_code *code;
    sm_module *module;
    sm_fde_table given;
    SM_VECTOR(extent) extents;
} addition;

static sm_status find_fde(void *data, uint64_t pc, sm_fde *fde, sm_error *err)
{
    const addition *add = data;
    if (add->code->eh_frame)
        return sm_fde_table_find(&add->given, pc, fde, err);

    struct dwarf_eh_bases bases;
    const void *entry = _Unwind_Find_FDE(sm_pointer(pc), &bases);
    if (entry)
        SM_TRY(sm_fde_parse_at(entry, fde, err));
    if (!entry || !sm_fde_covers(fde, pc))
        *fde = (sm_fde){0};
    return SM_OK;
}

static sm_status note_extent(void *data, uint64_t start, uint64_t end, const sm_fde *fde,
                             sm_error *err)
{
    addition *add = data;
    extent found = {start, end, fde->start == fde->end ? NULL : fde->section.data + fde->offset};
    return SM_APPEND(&add->extents, found) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static sm_status note_foreign_function(addition *add, uint64_t pc, sm_error *err)
{
    sm_fde fde;
    sm_status status = find_fde(add, pc, &fde, err);
    if (status == SM_OK && fde.start == fde.end)
        status = SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                         "a stub has no unwind data; pass its .eh_frame to sm_index_add or "
                         "__register_frame");
    if (status == SM_OK)
        return note_extent(add, fde.start, fde.end, &fde, err);
    sm_module_blame(add->module, pc, err);
    return status;
}

static int by_start(const void *a, const void *b)
{
    return SM_COMPARE(((const extent *)a)->start, ((const extent *)b)->start);
}

static sm_status make_ranges(addition *add, sm_error *err)
{
    for (size_t i = 0; i < add->given.sorted.count; i++)
        SM_TRY(note_foreign_function(add, add->given.sorted.items[i].start, err));
    for (size_t i = 0; i < add->code->stub_count; i++)
        SM_TRY(note_foreign_function(add, add->code->stubs[i], err));
    SM_SORT(&add->extents, by_start);

    for (size_t i = 0; i < add->extents.count; i++) {
        const extent *next = &add->extents.items[i];
        const sm_range *last = add->module->ranges;
        if (last && next->fde && next->fde == last->fde)
            continue;
        if (last && next->start < last->end) {
            sm_error_set(err, SM_ERR_CONFLICT, 0, "two functions overlap");
            sm_module_blame(add->module, next->start, err);
            return SM_ERR_CONFLICT;
        }
        SM_TRY(sm_module_add_range(add->module, next->start, next->end, next->fde, err));
    }
    return SM_OK;
}

static sm_status finish(void *data, const sm_blob *blobs, size_t blob_count, sm_error *err)
{
    addition *add = data;
    SM_TRY(make_ranges(add, err));
    return sm_pack_map(blobs, blob_count, &add->module->packed_map, err);
}

static sm_status install(sm_registry *registry, addition *add, sm_error *err)
{
    const sm_code *code = add->code;
    add->module = sm_module_create(code->name ? code->name : "added code", ++registry->serial);
    if (!add->module)
        return SM_OUT_OF_MEMORY(err);

    sm_bytes map = {code->map, code->map_size ? code->map_size : SM_ONE_BLOB};
    sm_source source = {
        .sections = &map,
        .section_count = code->map ? 1 : 0,
        .find_fde = find_fde,
        .found_function = note_extent,
        .finish = finish,
        .data = add,
    };
    sm_status status = sm_registry_install(registry, add->module, &source, err);
    if (status == SM_OK)
        sm_describe_module(add->module);
    else
        sm_module_destroy(add->module, &registry->pool);
    return status;
}

sm_status sm_registry_add(sm_registry *registry, const sm_code *code, sm_module **out,
                          sm_error *err)
{
    addition add = {.code = code};
    sm_unwind_bytes eh_frame = {code->eh_frame, code->eh_frame_size, (uintptr_t)code->eh_frame};
    SM_TRY(sm_fde_table_build(&add.given, eh_frame, err));

    pthread_mutex_lock(&registry->lock);
    sm_status status = install(registry, &add, err);
    sm_registry_reclaim(registry);
    pthread_mutex_unlock(&registry->lock);

    if (status == SM_OK && out)
        *out = add.module;
    sm_fde_table_fini(&add.given);
    free(add.extents.items);
    return status;
}

void sm_registry_remove(sm_registry *registry, sm_module *module)
{
    pthread_mutex_lock(&registry->lock);
    sm_withdraw_module(module);
    sm_registry_retire(registry, module);
    sm_registry_reclaim(registry);
    pthread_mutex_unlock(&registry->lock);
}
