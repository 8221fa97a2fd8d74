#include "index/loaded_names.h"

typedef struct name_search {
    sm_object_visitor visitor;
    sm_module *module;
} name_search;

static bool start(sm_object_visitor *visitor, sm_loader_counts counts)
{
    (void)visitor, (void)counts;
    return true;
}

static void read_names(sm_object_visitor *visitor, const sm_loaded_object *object)
{
    sm_module *module = ((name_search *)visitor)->module;
    if (object->bias != sm_object_of(module)->bias || object->code_start != module->ranges->start)
        return;
    sm_loaded_symbols symbols = {0};
    sm_status status = sm_find_loaded_symbols(object, &symbols);
    if (status != SM_ERR_MEMORY && !symbols.is_worth_retrying)
        module->names = sm_function_names_copy(symbols.functions.items,
                                               status == SM_OK ? symbols.functions.count : 0);
    free(symbols.functions.items);
    free(symbols.texts);
}

void sm_read_loaded_names(sm_index *index, sm_module *module)
{
    if (index->options.flags & SM_INDEX_NO_FILES)
        return;
    SM_HOLD(&index->registry.lock);
    name_search search = {{start, read_names}, module};
    if (!module->names)
        sm_visit_loaded_objects(&search.visitor);
}
