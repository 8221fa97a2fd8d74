/* Several descriptions of one function in a file, of which at most one is true. */
#include "compile/copies.h"
#include "inspect/file_module.h"

typedef struct search {
    sm_file_module file;
    sm_function_list listed;
    sm_discarded_fn *report;
    void *data;
} search;

static void report_others(const search *wanted, const sm_map_function *copies, size_t count,
                          const sm_map_function *kept)
{
    for (const sm_map_function *copy = copies; copy < copies + count; copy++) {
        const sm_blob *blob = sm_blob_of(&wanted->listed, copy);
        size_t map = 0;
        while (wanted->file.maps.items[map].data != blob->data - blob->offset)
            map++;
        if (copy != kept)
            wanted->report(map, sm_blob_function(blob, copy->number_in_blob).offset, wanted->data);
    }
}

static sm_status search_functions(search *wanted, sm_error *err)
{
    sm_source *source = &wanted->file.source;
    sm_function_list *listed = &wanted->listed;
    SM_TRY(sm_list_functions(listed, source, err));
    for (size_t first = 0, count; first < listed->functions.count; first += count) {
        const sm_map_function *copies = &listed->functions.items[first], *kept = NULL;
        sm_code_address start = {copies->address};
        sm_unwind_entry entry;
        count = sm_count_copies(listed, first);
        if (!start.value ||
            (count > 1 && sm_unwind_find(&wanted->file.unwind, start, &entry, NULL) == SM_OK &&
             sm_choose_copy(listed, source, copies, count, &entry, &kept, NULL) == SM_OK))
            report_others(wanted, copies, count, kept);
    }
    return SM_OK;
}

sm_status sm_object_find_discarded(const sm_object *object, sm_discarded_fn *report, void *data,
                                   sm_error *err)
{
    if (object->info.kind == SM_OBJECT_RAW ||
        (object->info.is_relocatable && !sm_object_arch(object)))
        return SM_OK;
    search wanted = {.report = report, .data = data};
    sm_status status = sm_file_module_init(&wanted.file, object, 0, err);
    if (status == SM_OK)
        status = search_functions(&wanted, err);
    sm_function_list_fini(&wanted.listed);
    sm_file_module_fini(&wanted.file);
    return status;
}
