/* Several descriptions of one function in a file, of which at most one is true. */
#include "inspect/elf_module.h"

typedef struct search {
    sm_elf_module file;
    sm_discarded_fn *report;
    void *data;
} search;

static void report_others(const search *wanted, const sm_compiler *compiler,
                          const sm_map_function *copies, size_t count, const sm_map_function *kept)
{
    for (const sm_map_function *copy = copies; copy < copies + count; copy++) {
        const sm_blob *blob = sm_blob_of(compiler, copy);
        size_t map = 0;
        while (wanted->file.maps.items[map].data != blob->data - blob->offset)
            map++;
        if (copy != kept)
            wanted->report(map, copy->function.offset, wanted->data);
    }
}

static sm_status search_functions(const search *wanted, sm_compiler *compiler, sm_error *err)
{
    const sm_source *source = compiler->source;
    SM_TRY(sm_list_functions(compiler, err));
    for (size_t first = 0, count; first < compiler->functions.count; first += count) {
        const sm_map_function *copies = &compiler->functions.items[first], *kept = NULL;
        uint64_t address = copies->function.address;
        sm_fde fde;
        count = sm_count_copies(compiler, first);
        if (!address ||
            (count > 1 && source->find_fde(source->data, address, &fde, NULL) == SM_OK &&
             sm_choose_copy(compiler, copies, count, &fde, &kept, NULL) == SM_OK))
            report_others(wanted, compiler, copies, count, kept);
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
    sm_status status = sm_elf_module_init(&wanted.file, object, 0, err);
    sm_index_options options = sm_reading_options();
    sm_source source = sm_elf_module_source(&wanted.file);
    sm_compiler compiler = {.arch = sm_object_arch(object), .options = &options, .source = &source};
    if (status == SM_OK)
        status = search_functions(&wanted, &compiler, err);
    sm_compiler_fini(&compiler);
    sm_elf_module_fini(&wanted.file);
    return status;
}
