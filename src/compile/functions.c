#include "compile/functions.h"

/* Leaves `first` at the function's last record. */
static sm_status add_function(sm_function_list *list, sm_source *source, const sm_blob *blob,
                              sm_record *first, sm_error *err)
{
    if (first->function == SM_UNKNOWN_FUNCTION)
        return SM_FAIL(err, SM_ERR_AMBIGUOUS, blob->offset,
                       "offset 0x%zx: this version 1 map does not say which of its %u functions "
                       "owns each of its %u records; compile one function to a module, or use "
                       "LLVM 4 or later",
                       blob->offset, blob->function_count, blob->record_count);

    sm_function function = sm_blob_function(blob, first->function);
    if (source->resolve)
        SM_TRY(source->resolve(source, blob->data + (function.offset - blob->offset),
                               &function.address, err));
    else if (function.address == 0)
        return SM_FAIL(err, SM_ERR_MALFORMED, function.offset,
                       "offset 0x%zx: a function's address is 0; add the section only after its "
                       "relocations have been applied",
                       function.offset);

    sm_map_function listed = {
        .address = function.address,
        .stack_size = function.stack_size,
        .records = first->data,
        /* A version 1 map has one function, or one record for each. */
        .record_count = blob->version == 1 ? blob->record_count / blob->function_count
                                           : first->left_in_function + 1,
        .last_offset = first->instruction_offset,
        .first_index = first->index,
        .blob = (uint32_t)list->blobs.count - 1,
        .number_in_blob = first->function,
    };
    for (uint32_t i = 1; i < listed.record_count; i++) {
        sm_step_in_function(first);
        listed.last_offset = (uint32_t)sm_max(listed.last_offset, first->instruction_offset);
    }
    return SM_APPEND(&list->functions, listed) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static sm_status list_blob(sm_function_list *list, sm_source *source, const sm_blob *blob,
                           sm_error *err)
{
    if (!SM_APPEND(&list->blobs, *blob) || !SM_RESERVE(&list->functions, blob->function_count))
        return SM_OUT_OF_MEMORY(err);
    list->record_count += blob->record_count;
    sm_record record;
    for (bool more = sm_blob_first_record(blob, &record); more;
         more = sm_blob_next_record(blob, &record))
        SM_TRY(add_function(list, source, blob, &record, err));
    return SM_OK;
}

static sm_status list_section(sm_function_list *list, sm_source *source, sm_bytes section,
                              sm_error *err)
{
    bool one_blob = section.size == SM_ONE_BLOB;
    if (one_blob && section.data[0] == 0)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "offset 0x0: no stack map starts here");

    sm_parser parser;
    sm_parser_init(&parser, section.data, section.size, source->order);
    while (sm_parser_more(&parser)) {
        sm_blob blob;
        SM_TRY(sm_parser_next(&parser, &blob, err));
        SM_TRY(list_blob(list, source, &blob, err));
        if (one_blob)
            break;
    }
    return SM_OK;
}

static int by_address(const void *left, const void *right)
{
    const sm_map_function *a = left;
    const sm_map_function *b = right;
    return a->address != b->address ? SM_COMPARE(a->address, b->address)
                                    : SM_COMPARE((uintptr_t)a->records, (uintptr_t)b->records);
}

sm_status sm_list_functions(sm_function_list *list, sm_source *source, sm_error *err)
{
    for (size_t i = 0; i < source->section_count; i++) {
        sm_status status = list_section(list, source, source->sections[i], err);
        if (status != SM_OK) {
            sm_error_prefix(err, "stack map: ");
            return status;
        }
    }
    SM_SORT(&list->functions, by_address);
    return SM_OK;
}

void sm_function_list_fini(sm_function_list *list)
{
    free(list->blobs.items);
    free(list->functions.items);
}

size_t sm_count_copies(const sm_function_list *list, size_t first)
{
    const sm_map_function *copies = &list->functions.items[first];
    size_t count = 1;
    while (first + count < list->functions.count && copies[count].address == copies->address)
        count++;
    return count;
}

sm_record_iterator sm_records_of(const sm_function_list *list, const sm_map_function *owner)
{
    const sm_blob *blob = sm_blob_of(list, owner);
    sm_record_iterator records = {{.function = owner->number_in_blob,
                                   .index = owner->first_index,
                                   .offset = blob->offset + (size_t)(owner->records - blob->data),
                                   .left_in_function = owner->record_count - 1,
                                   .version = (uint8_t)blob->version,
                                   .big_endian = blob->order == SM_ORDER_BIG},
                                  owner->record_count - 1};
    sm_decode_record(&records.record, owner->records);
    return records;
}
