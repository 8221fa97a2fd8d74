/* Code that a runtime adds itself. Each function is a range, as a JIT may interleave modules. */
#include "os/loader.h"
#include "os/unwinders.h"
#include "registry/descriptor.h"
#include "registry/registry.h"

typedef struct extent {
    uint64_t start, end;
    const void *fde;
} extent;

typedef struct addition {
    sm_registry *registry;
    const sm_code *code;
    sm_module *module;
    sm_fde_table given;
    sm_unwinders unwinders;
    SM_VECTOR(extent) extents;
    uint64_t mapped_start, mapped_end; /* The last memory that was seen to be mapped. */
    uint64_t skipped; /* A function that a loaded object's own map describes, or 0. */
} addition;

static const uint8_t *find_code(void *data, uint64_t address, uint64_t size);

/* A linker keeps one copy of an inline function, and aims every object's records at that one. */
static sm_ownership whose_function(void *data, uint64_t address)
{
    addition *add = data;
    const sm_range *range = sm_registry_range_at(add->registry, address);
    if (!range)
        return SM_OWN_FUNCTION;
    const sm_module *holder = range->module;
    if (!holder->is_loaded)
        return range->start == address && find_code(add, address, range->end - address) &&
                       sm_address_set_meets(&holder->safepoints, address, range->end)
                   ? SM_SHARED_FUNCTION
                   : SM_OWN_FUNCTION;

    sm_fde fde;
    if (sm_fde_table_find(&add->given, address, &fde, NULL) != SM_OK || fde.start != fde.end ||
        !find_code(add, range->start, range->end - range->start))
        return SM_OWN_FUNCTION;
    if (sm_fde_table_find(&holder->unwind, address, &fde, NULL) != SM_OK || fde.start != address)
        return SM_OWN_FUNCTION;
    if (!sm_address_set_meets(&holder->safepoints, fde.start, fde.end))
        return SM_BORROWED_FUNCTION;
    add->skipped = address;
    return SM_SKIPPED_FUNCTION;
}

/* The map vouches only for the code from its function's start on. */
static sm_status check_extent(const sm_fde *fde, uint64_t pc, sm_error *err)
{
    if (fde->start == fde->end || fde->start == pc || sm_is_mapped(fde->start, fde->end))
        return SM_OK;
    return SM_BAD_UNWIND(err, fde->section.address + fde->offset,
                         "an FDE covers 0x%" PRIx64 " to 0x%" PRIx64 ", which is not all mapped",
                         fde->start, fde->end);
}

static sm_status search_for_fde(const addition *add, uint64_t pc, sm_fde *fde, sm_error *err)
{
    SM_TRY(sm_fde_table_find(&add->given, pc, fde, err));
    if (fde->start != fde->end)
        return SM_OK;
    const void *entry = add->code->eh_frame ? NULL : sm_unwinders_search(&add->unwinders, pc);
    /* A module has no unwind data for a function of which another's copy was kept. */
    const sm_range *holder = entry ? NULL : sm_registry_range_at(add->registry, pc);
    if (holder && holder->start == pc)
        entry = holder->fde;
    if (entry)
        SM_TRY(sm_fde_parse_at(entry, fde, err));
    if (!sm_fde_covers(fde, pc))
        *fde = (sm_fde){0};
    return SM_OK;
}

static sm_status find_fde(void *data, uint64_t pc, sm_fde *fde, sm_error *err)
{
    const addition *add = data;
    SM_TRY(search_for_fde(add, pc, fde, err));
    if (fde->start != fde->end || add->code->eh_frame ||
        add->registry->options.flags & SM_INDEX_TRUST_STACK_SIZES)
        return check_extent(fde, pc, err);
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "no unwind data was found for a managed function; it may lack the uwtable "
                   "attribute, or %s; pass its .eh_frame to sm_index_add",
                   add->unwinders.has_llvms
                       ? "its .eh_frame went to the __register_frame of LLVM's libunwind, which "
                         "unlike libgcc's takes one FDE at a time and ignores a whole section"
                       : "__register_frame never got its .eh_frame or could not read it, or was "
                         "that of a private copy of libgcc (-static-libgcc)");
}

static const uint8_t *find_code(void *data, uint64_t address, uint64_t size)
{
    addition *add = data;
    if (address < add->mapped_start || address + size > add->mapped_end) {
        if (!sm_is_mapped(address, address + size))
            return NULL;
        add->mapped_start = address;
        add->mapped_end = sm_align_up(address + size, SM_SMALLEST_PAGE);
    }
    return sm_pointer(address);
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
    sm_status status = search_for_fde(add, pc, &fde, err);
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
    if (add->skipped && !add->extents.count && !add->code->eh_frame) {
        sm_error_set(err, SM_ERR_CONFLICT, 0, SM_SYNCED_AND_ADDED);
        sm_module_blame(add->module, add->skipped, err);
        return SM_ERR_CONFLICT;
    }
    SM_TRY(make_ranges(add, err));
    return sm_pack_map(blobs, blob_count, &add->module->packed_map, err);
}

static sm_status install(addition *add, sm_error *err)
{
    sm_registry *registry = add->registry;
    const sm_code *code = add->code;
    SM_HOLD(&registry->lock);
    add->extents.count = 0;
    add->module = sm_module_create(code->name ? code->name : "added code", ++registry->serial);
    if (!add->module)
        return SM_OUT_OF_MEMORY(err);
    add->module->map_address = (uintptr_t)code->map;

    sm_bytes map = {code->map, code->map_size ? code->map_size : SM_ONE_BLOB};
    sm_source source = {
        .sections = &map,
        .section_count = code->map ? 1 : 0,
        .whose_function = whose_function,
        .may_lack_code = true,
        .find_code = find_code,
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
    sm_registry_reclaim(registry);
    return status;
}

sm_status sm_registry_add(sm_registry *registry, const sm_code *code, sm_module **out,
                          sm_error *err)
{
    addition add = {.registry = registry, .code = code};
    sm_unwind_bytes eh_frame = {code->eh_frame, code->eh_frame_size, (uintptr_t)code->eh_frame};
    SM_TRY(sm_fde_table_build(&add.given, eh_frame, err));

    sm_error failure;
    sm_status status = install(&add, &failure);
    if (status == SM_ERR_NO_UNWIND && !code->eh_frame) {
        sm_unwinders_find_others(&add.unwinders);
        status = install(&add, &failure);
        sm_unwinders_fini(&add.unwinders);
    }
    if (status == SM_OK && out)
        *out = add.module;
    sm_fde_table_fini(&add.given);
    free(add.extents.items);
    return status == SM_OK ? SM_OK : sm_error_copy(err, &failure);
}

void sm_registry_remove(sm_registry *registry, sm_module *module)
{
    SM_HOLD(&registry->lock);
    sm_withdraw_module(module);
    sm_registry_retire(registry, module);
    sm_registry_reclaim(registry);
}
