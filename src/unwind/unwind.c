/* Hands each question to the format of the table or entry. */
#include "unwind/format.h"

const char *sm_unwind_format_name(const sm_unwind_format *format)
{
    return format->name;
}

sm_status sm_unwind_table_init(sm_unwind_table *table, const sm_unwind_data *data, sm_error *err)
{
    table->format = data->format;
    return data->format ? data->format->open(table, data, err) : SM_OK;
}

void sm_unwind_table_fini(sm_unwind_table *table)
{
    sm_fde_table_fini(&table->fdes);
    free(table->starts.items);
    *table = (sm_unwind_table){0};
}

size_t sm_unwind_table_bytes(const sm_unwind_table *table)
{
    return table->fdes.sorted.capacity * sizeof(sm_fde_entry) +
           table->starts.capacity * sizeof *table->starts.items;
}

bool sm_unwind_table_function(const sm_unwind_table *table, size_t number, sm_code_address *start)
{
    return table->format && table->format->function_at(table, number, &start->value);
}

sm_status sm_unwind_find(const sm_unwind_table *table, sm_code_address address,
                         sm_unwind_entry *entry, sm_error *err)
{
    if (table->format)
        return table->format->find(table, address.value, entry, err);
    *entry = (sm_unwind_entry){0};
    return SM_OK;
}

sm_status sm_unwind_entry_at(const sm_unwind_format *format, const void *handle, uint64_t start,
                             sm_unwind_entry *entry, sm_error *err)
{
    return format->entry_at(handle, start, entry, err);
}

bool sm_unwind_may_catch(const sm_unwind_entry *entry, sm_code_address call,
                         bool (*is_usual)(uint64_t personality))
{
    return entry->handle && entry->format->may_catch(entry, call, is_usual);
}

sm_status sm_unwind_frame(const sm_unwind_entry *entry, const sm_registers *regs,
                          bool is_interrupted, sm_exit *exit, sm_error *err)
{
    return entry->format->leave(entry, regs, is_interrupted, exit, err);
}

sm_status sm_read_rule(sm_rule_reader *reader, sm_code_address call, bool *is_new, sm_error *err)
{
    return reader->entry->format->read_rule(reader, call, is_new, err);
}
