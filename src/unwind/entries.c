/* Finding a function's entry, in either format. */
#include "arch/native.h"
#include "unwind/unwind.h"

#define LARGEST_ENTRY (1 << 24)

uint64_t sm_unwind_index_target(sm_unwind_bytes index)
{
    return sm_eh_frame_hdr_target(index);
}

sm_status sm_unwind_table_init(sm_unwind_table *table, const sm_unwind_data *data, sm_error *err)
{
    sm_unwind_bytes section = data->section, index = data->index;
    /* Windows itself relies on the order of a loaded image's rows. */
    if (!data->pdata.image_size)
        SM_TRY(sm_pdata_check(&data->pdata, err));
    table->pdata = data->pdata;
    if (!section.address || sm_eh_frame_hdr_target(index) != section.address)
        return sm_fde_table_build(&table->fdes, section, err);
    sm_fde_table_from_header(&table->fdes, index, section);
    return SM_OK;
}

void sm_unwind_table_fini(sm_unwind_table *table)
{
    sm_fde_table_fini(&table->fdes);
}

size_t sm_unwind_table_bytes(const sm_unwind_table *table)
{
    return table->fdes.sorted.capacity * sizeof(sm_fde_entry);
}

bool sm_unwind_table_function(const sm_unwind_table *table, size_t number, sm_code_address *start)
{
    if (number < table->pdata.count) {
        start->value = sm_pdata_start(&table->pdata, number);
        return true;
    }
    if (number >= table->fdes.sorted.count)
        return false;
    start->value = table->fdes.sorted.items[number].start;
    return true;
}

bool sm_unwind_table_index(const sm_unwind_table *table, sm_unwind_index *index)
{
    const sm_fde_table *fdes = &table->fdes;
    *index = (sm_unwind_index){fdes->header_address, fdes->linked_address, fdes->linked_count};
    return fdes->linked;
}

static void describe(sm_unwind_entry *entry)
{
    const sm_fde *fde = &entry->fde;
    entry->is_pdata = false;
    entry->start = entry->function = fde->start;
    entry->end = fde->end;
    entry->handle = fde->start == fde->end ? NULL : fde->section.data + fde->offset;
}

static sm_status describe_pdata(const sm_pdata *pdata, const void *handle, sm_unwind_entry *entry,
                                sm_error *err)
{
    *entry = (sm_unwind_entry){0};
    if (!handle)
        return SM_OK;
    SM_TRY(sm_pdata_read(pdata, handle, &entry->pdata, err));
    entry->is_pdata = true;
    entry->handle = handle;
    entry->start = pdata->base + entry->pdata.row.start;
    entry->end = pdata->base + entry->pdata.row.end;
    entry->function = pdata->base + entry->pdata.function;
    return SM_OK;
}

sm_status sm_unwind_find(const sm_unwind_table *table, sm_code_address address,
                         sm_unwind_entry *entry, sm_error *err)
{
    if (table->pdata.count)
        return describe_pdata(&table->pdata, sm_pdata_find(&table->pdata, address.value), entry,
                              err);
    SM_TRY(sm_fde_table_find(&table->fdes, address.value, &entry->fde, err));
    describe(entry);
    return SM_OK;
}

sm_status sm_unwind_entry_at(const void *handle, uint64_t start, sm_unwind_entry *entry,
                             sm_error *err)
{
    if (SM_NATIVE_ARCH->has_pdata)
        return describe_pdata(&(sm_pdata){.base = start - sm_load(handle, 4, false)}, handle, entry,
                              err);
    SM_TRY(sm_fde_parse_at(handle, &entry->fde, err));
    describe(entry);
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
    describe(*copy);
    return SM_OK;
}
