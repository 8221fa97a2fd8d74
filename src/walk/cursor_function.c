/* The function of the frame at which a cursor stands. */
#include "index/loaded_names.h"
#include "walk/cursor.h"

typedef struct found_function {
    sm_module *module;
    sm_span code; /* Empty if it is not known. */
} found_function;

/* The frame keeps its module in the index, so the result outlives the epoch. */
static sm_status find_function(const sm_cursor *cursor, found_function *found, sm_error *err)
{
    const sm_cursor_state *state = (const sm_cursor_state *)cursor;
    const sm_walker *walker = &state->scanner.walker;
    SM_TRY(sm_cursor_require_frame(state, err));
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&walker->index->registry.epoch));
    sm_code_address address = sm_walker_instruction(walker);
    const sm_range *range = sm_registry_range_at(&walker->index->registry, address);
    *found = (found_function){range ? range->module : NULL, {0}};
    if (!range)
        return SM_OK;
    if (!range->module->is_loaded) {
        found->code = sm_span_between(range->start, range->end);
        return SM_OK;
    }
    if (!sm_module_is_open(range->module, address.value))
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, walker->regs.pc, SM_CLOSED_LIBRARY);
    sm_unwind_entry entry;
    SM_TRY(sm_registry_find_entry(&walker->index->registry, range, address, &entry, err));
    if (entry.handle)
        found->code = sm_span_between(entry.start, entry.end);
    return SM_OK;
}

sm_status sm_cursor_function(const sm_cursor *cursor, sm_frame_function *function, sm_error *err)
{
    found_function found;
    *function = (sm_frame_function){.module_name = ""};
    SM_TRY(find_function(cursor, &found, err));
    if (found.module)
        *function = (sm_frame_function){
            .start = (uintptr_t)found.code.start,
            .end = (uintptr_t)sm_span_end(found.code),
            .module = found.module->is_loaded ? NULL : found.module,
            .module_name = found.module->name,
            .module_bias =
                found.module->is_loaded ? (uintptr_t)sm_object_of(found.module)->bias : 0,
        };
    return SM_OK;
}

const char *sm_cursor_name(const sm_cursor *cursor)
{
    found_function found;
    if (find_function(cursor, &found, NULL) != SM_OK || !found.code.size)
        return NULL;
    if (found.module->is_loaded && !found.module->names)
        sm_read_loaded_names(((const sm_cursor_state *)cursor)->scanner.walker.index, found.module);
    return sm_function_names_find(found.module->names, found.code.start);
}

size_t sm_cursor_sites(const sm_cursor *cursor, sm_site *sites, size_t capacity)
{
    found_function found;
    if (find_function(cursor, &found, NULL) != SM_OK || !found.code.size)
        return 0;
    return sm_sites_in_function(found.module, found.code, sites, capacity);
}
