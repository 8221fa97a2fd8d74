#include "unwind/fde_table.h"

#define LINKED_ENTRY_SIZE 8

static uint64_t read_header(sm_unwind_bytes header, sm_fde_table *table)
{
    sm_reader in = sm_reader_at(header.data, header.size, 0, false);
    uint64_t version = sm_read(&in, 1);
    unsigned section_encoding = (unsigned)sm_read(&in, 1);
    unsigned count_encoding = (unsigned)sm_read(&in, 1);
    uint64_t table_encoding = sm_read(&in, 1);
    uint64_t section = sm_read_encoded(&in, section_encoding, header.address);
    uint64_t count = sm_read_encoded(&in, count_encoding, header.address);
    if (in.overrun || version != 1 || table_encoding != (SM_PE_DATA_RELATIVE | SM_PE_SDATA4) ||
        count > sm_reader_left(&in) / LINKED_ENTRY_SIZE)
        return 0;

    table->linked = header.data + in.offset;
    table->linked_count = (size_t)count;
    table->linked_address = header.address + in.offset;
    table->header_address = header.address;
    return section;
}

uint64_t sm_eh_frame_hdr_target(sm_unwind_bytes header)
{
    sm_fde_table unused;
    return read_header(header, &unused);
}

void sm_fde_table_from_header(sm_fde_table *table, sm_unwind_bytes header, sm_unwind_bytes section)
{
    *table = (sm_fde_table){.section = section};
    read_header(header, table);
}

static int by_start(const void *a, const void *b)
{
    return SM_COMPARE(((const sm_fde_entry *)a)->start, ((const sm_fde_entry *)b)->start);
}

static sm_status list_entries(sm_fde_table *table, sm_error *err)
{
    for (size_t offset = 0;;) {
        sm_fde fde;
        SM_TRY(sm_fde_next(table->section, &offset, &fde, err));
        if (fde.start == fde.end)
            return SM_OK;
        if (!SM_APPEND(&table->sorted, ((sm_fde_entry){fde.start, fde.offset})))
            return SM_OUT_OF_MEMORY(err);
    }
}

sm_status sm_fde_table_build(sm_fde_table *table, sm_unwind_bytes section, sm_error *err)
{
    *table = (sm_fde_table){.section = section};
    sm_status status = list_entries(table, err);
    if (status == SM_OK)
        SM_SORT(&table->sorted, by_start);
    else
        sm_fde_table_fini(table);
    return status;
}

void sm_fde_table_fini(sm_fde_table *table)
{
    free(table->sorted.items);
    *table = (sm_fde_table){0};
}

static uint64_t linked_field(const sm_fde_table *table, size_t index, size_t field)
{
    const uint8_t *at = table->linked + index * LINKED_ENTRY_SIZE + field * 4;
    return table->header_address + (uint64_t)(int32_t)sm_load(at, 4, false);
}

static sm_fde_entry entry_at(const sm_fde_table *table, size_t index)
{
    if (!table->linked)
        return table->sorted.items[index];
    return (sm_fde_entry){linked_field(table, index, 0),
                          (size_t)(linked_field(table, index, 1) - table->section.address)};
}

sm_status sm_fde_table_find(const sm_fde_table *table, uint64_t pc, sm_fde *fde, sm_error *err)
{
    size_t low = 0;
    size_t high = table->linked ? table->linked_count : table->sorted.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_at(table, middle).start <= pc)
            low = middle + 1;
        else
            high = middle;
    }

    /* An empty function's entry can share its start with the next function's. */
    for (; low > 0; low--) {
        SM_TRY(sm_fde_parse(table->section, entry_at(table, low - 1).offset, fde, err));
        if (sm_fde_covers(fde, pc))
            return SM_OK;
        if (fde->start != fde->end)
            break;
    }
    *fde = (sm_fde){0};
    return SM_OK;
}
