/* Finding a function's entry in .eh_frame. */
#include "unwind/format.h"

#define LARGEST_ENTRY (1 << 24)

uint64_t sm_unwind_index_target(sm_unwind_bytes index)
{
    return sm_eh_frame_hdr_target(index);
}

static sm_status open_eh_frame(sm_unwind_table *table, const sm_unwind_data *data, sm_error *err)
{
    if (!data->section.address || sm_eh_frame_hdr_target(data->index) != data->section.address)
        return sm_fde_table_build(&table->fdes, data->section, err);
    sm_fde_table_from_header(&table->fdes, data->index, data->section);
    return SM_OK;
}

static bool fde_function_at(const sm_unwind_table *table, size_t number, uint64_t *start)
{
    if (number < table->fdes.sorted.count)
        *start = table->fdes.sorted.items[number].start;
    return number < table->fdes.sorted.count;
}

bool sm_unwind_table_index(const sm_unwind_table *table, sm_unwind_index *index)
{
    const sm_fde_table *fdes = &table->fdes;
    *index = (sm_unwind_index){fdes->header_address, fdes->linked_address, fdes->linked_count};
    return fdes->linked;
}

void sm_describe_fde(sm_unwind_entry *entry)
{
    const sm_fde *fde = &entry->fde;
    entry->format = &sm_eh_frame_format;
    entry->start = entry->function = fde->start;
    entry->end = fde->end;
    entry->handle = fde->start == fde->end ? NULL : fde->section.data + fde->offset;
}

static sm_status find_in_eh_frame(const sm_unwind_table *table, uint64_t pc, sm_unwind_entry *entry,
                                  sm_error *err)
{
    SM_TRY(sm_fde_table_find(&table->fdes, pc, &entry->fde, err));
    sm_describe_fde(entry);
    return SM_OK;
}

static sm_status fde_entry_at(const void *handle, uint64_t start, sm_unwind_entry *entry,
                              sm_error *err)
{
    (void)start;
    SM_TRY(sm_fde_parse_at(handle, &entry->fde, err));
    sm_describe_fde(entry);
    return SM_OK;
}

/* The copy holds the CIE and then the FDE, and is parsed as if both lay where the FDE does. */
sm_status sm_unwind_entry_copy(const sm_memory *memory, uint64_t handle, sm_unwind_entry **copy,
                               sm_error *err)
{
    int32_t head[2] = {0};
    uint32_t cie_length = 0;
    bool is_whole = sm_memory_read(memory, handle, head, sizeof head);
    uint64_t cie = handle + 4 - (uint64_t)head[1];
    is_whole = is_whole && sm_memory_read(memory, cie, &cie_length, sizeof cie_length) &&
               head[0] >= 4 && head[0] <= LARGEST_ENTRY && cie_length <= LARGEST_ENTRY;

    size_t cie_size = 4 + (size_t)cie_length;
    size_t size = cie_size + 4 + (size_t)head[0];
    *copy = is_whole ? malloc(sizeof **copy + size) : NULL;
    if (is_whole && !*copy)
        return SM_OUT_OF_MEMORY(err);
    uint8_t *bytes = is_whole ? (uint8_t *)(*copy + 1) : NULL;
    if (!is_whole || !sm_memory_read(memory, cie, bytes, cie_size) ||
        !sm_memory_read(memory, handle, bytes + cie_size, size - cie_size))
        return SM_BAD_UNWIND(err, handle, "an FDE is unreadable or damaged");
    sm_store(bytes + cie_size + 4, 4, false, cie_size + 4);
    SM_TRY(sm_fde_parse((sm_unwind_bytes){bytes, size, handle - cie_size}, cie_size, &(*copy)->fde,
                        err));
    sm_describe_fde(*copy);
    return SM_OK;
}

const sm_unwind_format sm_eh_frame_format = {.name = ".eh_frame",
                                             .open = open_eh_frame,
                                             .find = find_in_eh_frame,
                                             .function_at = fde_function_at,
                                             .entry_at = fde_entry_at,
                                             .leave = sm_leave_by_fde,
                                             .read_rule = sm_read_fde_rule,
                                             .may_catch = sm_fde_may_catch};
