/* Lists the functions of a module's blobs, each with its records. */
#include "registry/compile.h"

static sm_status add_function(sm_compiler *compiler, const sm_blob *blob, const sm_record *first,
                              sm_error *err)
{
    if (first->function == SM_UNKNOWN_FUNCTION)
        return SM_FAIL(err, SM_ERR_AMBIGUOUS, blob->offset,
                       "offset 0x%zx: this version 1 map does not say which of its %u functions "
                       "owns each of its %u records; compile one function to a module, or use "
                       "LLVM 4 or later",
                       blob->offset, blob->function_count, blob->record_count);

    sm_map_function listed = {
        .function = sm_blob_function(blob, first->function),
        .first_record = *first,
        /* A version 1 map has one function, or one record for each. */
        .record_count = blob->version == 1 ? blob->record_count / blob->function_count
                                           : first->left_in_function + 1,
        .blob = (uint32_t)compiler->blobs.count - 1,
    };
    const sm_source *source = compiler->source;
    const uint8_t *field = blob->data + (listed.function.offset - blob->offset);
    if (source->resolve)
        SM_TRY(source->resolve(source->data, field, &listed.function.address, err));
    else if (listed.function.address == 0)
        return SM_FAIL(err, SM_ERR_MALFORMED, listed.function.offset,
                       "offset 0x%zx: a function's address is 0; add the section only after its "
                       "relocations have been applied",
                       listed.function.offset);
    return SM_APPEND(&compiler->functions, listed) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static sm_status list_blob(sm_compiler *compiler, const sm_blob *blob, sm_error *err)
{
    if (!SM_APPEND(&compiler->blobs, *blob))
        return SM_OUT_OF_MEMORY(err);

    if (!SM_RESERVE(&compiler->functions, blob->function_count))
        return SM_OUT_OF_MEMORY(err);
    compiler->record_count += blob->record_count;
    sm_record record;
    for (bool more = sm_blob_first_record(blob, &record); more;
         more = sm_blob_next_record(blob, &record)) {
        SM_TRY(add_function(compiler, blob, &record, err));
        sm_map_function *listed = &compiler->functions.items[compiler->functions.count - 1];
        do
            listed->last_offset = (uint32_t)sm_max(listed->last_offset, record.instruction_offset);
        while (sm_next_record_of(listed, &record));
    }
    return SM_OK;
}

static sm_status list_section(sm_compiler *compiler, sm_bytes section, sm_error *err)
{
    bool one_blob = section.size == SM_ONE_BLOB;
    if (one_blob && section.data[0] == 0)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "offset 0x0: no stack map starts here");

    sm_parser parser;
    sm_parser_init(&parser, section.data, section.size, compiler->source->order);
    while (sm_parser_more(&parser)) {
        sm_blob blob;
        SM_TRY(sm_parser_next(&parser, &blob, err));
        SM_TRY(list_blob(compiler, &blob, err));
        if (one_blob)
            break;
    }
    return SM_OK;
}

static int by_address(const void *left, const void *right)
{
    const sm_map_function *a = left;
    const sm_map_function *b = right;
    if (a->function.address != b->function.address)
        return SM_COMPARE(a->function.address, b->function.address);
    return SM_COMPARE((uintptr_t)a->first_record.data, (uintptr_t)b->first_record.data);
}

sm_status sm_list_functions(sm_compiler *compiler, sm_error *err)
{
    for (size_t i = 0; i < compiler->source->section_count; i++) {
        sm_status status = list_section(compiler, compiler->source->sections[i], err);
        if (status != SM_OK) {
            const char *name = compiler->module ? compiler->module->name : "";
            sm_error_prefix(err, "%s%sstack map: ", name, *name ? ": " : "");
            return status;
        }
    }
    SM_SORT(&compiler->functions, by_address);
    return SM_OK;
}

size_t sm_count_copies(const sm_compiler *compiler, size_t first)
{
    const sm_map_function *copies = &compiler->functions.items[first];
    size_t count = 1;
    while (first + count < compiler->functions.count &&
           copies[count].function.address == copies->function.address)
        count++;
    return count;
}
