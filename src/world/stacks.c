/* Seeing the stacks of a stopped world: its threads', and its parked fibers'. */
#include "base/error.h"
#include "world/world.h"

sm_status sm_world_each_thread(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err)
{
    SM_TRY(sm_account_for_world(world, NULL, err));
    SM_FOR_EACH (const sm_mutator, each, &world->mutators) {
        fn(each->context, each->data, data);
        if (sm_held_stack(each))
            fn(sm_held_stack(each), each->data, data);
    }
    return SM_OK;
}

sm_status sm_world_each_fiber(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err)
{
    SM_TRY(sm_account_for_world(world, NULL, err));
    for (const sm_fiber *each = NULL; (each = sm_next_fiber(world, each));) {
        if (!each->made_at)
            continue;
        SM_TRY(sm_account_for_fiber(each, err));
        fn(sm_fiber_context(each), sm_pointer(each->described.data), data);
    }
    return SM_OK;
}

typedef struct module_search {
    sm_index *index;
    const sm_module *module;
    bool *holds;
    sm_error *err;
    sm_status status;
} module_search;

static void search_stack(sm_context *context, void *stack_data, void *data)
{
    (void)stack_data;
    module_search *search = data;
    if (!*search->holds)
        search->status = sm_stack_holds_module(search->index, context, NULL, search->module,
                                               search->holds, search->err);
}

sm_status sm_world_holds_module(sm_world *world, sm_index *index, const sm_module *module,
                                bool *holds, sm_error *err)
{
    *holds = true;
    SM_TRY(sm_account_for_world(world, index, err));
    SM_FOR_EACH (const sm_mutator, each, &world->mutators)
        SM_TRY(sm_account_for_thread(each, index, err));
    bool is_held = false;
    module_search search = {index, module, &is_held, err, SM_OK};
    SM_TRY(sm_world_each_thread(world, search_stack, &search, err));
    SM_TRY(sm_world_each_fiber(world, search_stack, &search, err));
    *holds = is_held;
    return search.status;
}
