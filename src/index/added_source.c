#include "index/added_source.h"

static const uint8_t *find_code(sm_source *source, uint64_t address, uint64_t size)
{
    sm_added_source *added = (sm_added_source *)source;
    if (address < added->mapped_start || address + size > added->mapped_end) {
        if (!sm_is_mapped(address, address + size))
            return NULL;
        added->mapped_start = address;
        added->mapped_end = sm_align_up(address + size, SM_SMALLEST_PAGE);
    }
    return sm_pointer(address);
}

/* A linker keeps one copy of an inline function, and aims every object's records at that one. */
static sm_ownership whose_function(sm_added_source *added, sm_code_address start)
{
    const sm_range *range = sm_registry_range_at(added->registry, start);
    if (!range || !find_code(&added->source, range->start, range->end - range->start))
        return SM_OWN_FUNCTION;
    const sm_module *holder = range->module;
    if (!holder->is_loaded)
        return range->start == start.value &&
                       sm_safepoints_in_function(&holder->safepoints, range->start, range->end)
                   ? SM_SHARED_FUNCTION
                   : SM_OWN_FUNCTION;

    sm_unwind_entry entry;
    if (!sm_module_is_open(holder, start.value) ||
        sm_unwind_find(&added->given, start, &entry, NULL) != SM_OK || entry.handle ||
        sm_unwind_find(&sm_object_of(holder)->unwind, start, &entry, NULL) != SM_OK ||
        entry.start != start.value)
        return SM_OWN_FUNCTION;
    if (!sm_safepoints_in_function(&holder->safepoints, entry.start, entry.end))
        return SM_BORROWED_FUNCTION;
    added->skipped = start.value;
    return SM_SKIPPED_FUNCTION;
}

sm_status sm_added_source_find_entry(const sm_added_source *added, sm_code_address address,
                                     sm_unwind_entry *entry, sm_error *err)
{
    SM_TRY(sm_unwind_find(&added->given, address, entry, err));
    if (entry->handle)
        return SM_OK;
    uint64_t start = address.value;
    const void *handle = added->has_given ? NULL : sm_unwinders_search(&added->unwinders, &start);
    /* A module has no unwind data for a function of which another's copy was kept. */
    const sm_range *holder = handle ? NULL : sm_registry_range_at(added->registry, address);
    if (holder && holder->start == address.value)
        handle = holder->unwind_handle;
    if (handle)
        SM_TRY(sm_unwind_entry_at(sm_added_unwind_format, handle, start, entry, err));
    if (address.value < entry->start || address.value >= entry->end)
        *entry = (sm_unwind_entry){0};
    return SM_OK;
}

static sm_status explain_missing_entry(const sm_added_source *added, sm_error *err)
{
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "no unwind data was found for a managed function; it may lack the uwtable "
                   "attribute, or %s; pass its %s to sm_index_add",
                   sm_unwinders_excuse(&added->unwinders),
                   sm_unwind_format_name(sm_added_unwind_format));
}

static sm_status find_function(sm_source *source, sm_code_address start, sm_unwind_entry *entry,
                               sm_ownership *ownership, sm_error *err)
{
    sm_added_source *added = (sm_added_source *)source;
    *ownership = whose_function(added, start);
    if (*ownership == SM_SKIPPED_FUNCTION)
        return SM_OK;
    SM_TRY(sm_added_source_find_entry(added, start, entry, err));
    if (!entry->handle)
        return added->has_given || source->options->flags & SM_INDEX_TRUST_STACK_SIZES
                   ? SM_OK
                   : explain_missing_entry(added, err);
    /* The map vouches only for the code from its function's start on. */
    if (entry->start == start.value || sm_is_mapped(entry->start, entry->end))
        return SM_OK;
    return SM_BAD_UNWIND(err, (uintptr_t)entry->handle,
                         "an FDE covers 0x%" PRIx64 " to 0x%" PRIx64 ", which is not all mapped",
                         entry->start, entry->end);
}

sm_status sm_added_source_init(sm_added_source *added, sm_index *index, const sm_code *code,
                               sm_error *err)
{
    *added = (sm_added_source){
        .source = {.arch = index->registry.arch,
                   .options = &index->options,
                   .sections = &added->map,
                   .section_count = code->map ? 1 : 0,
                   .may_lack_code = true,
                   .find_function = find_function,
                   .find_code = find_code},
        .registry = &index->registry,
        .code = code,
        .has_given = code->eh_frame || code->function_table,
        .map = {code->map, code->map_size ? code->map_size : SM_ONE_BLOB},
    };
    sm_unwind_data given = {
        code->function_table ? &sm_pdata_format : &sm_eh_frame_format,
        .section = {code->eh_frame, code->eh_frame_size, (uintptr_t)code->eh_frame},
        .pdata = {code->function_table, code->function_count, code->image_base, NULL, 0}};
    if (added->has_given &&
        (given.format != sm_added_unwind_format || (code->eh_frame && code->function_table)))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "on %s, give the code's unwind data as its %s",
                       index->registry.arch->name, sm_unwind_format_name(sm_added_unwind_format));
    return sm_unwind_table_init(&added->given, &given, err);
}

void sm_added_source_fini(sm_added_source *added)
{
    sm_unwind_table_fini(&added->given);
    sm_unwinders_fini(&added->unwinders);
}
