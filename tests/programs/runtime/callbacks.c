/* Bridges that call back from native code without unwind data. */
#include "bridges.h"
#include "support/bare_call.h"

#include <stackmap.h>

bridge_fn through_reenter, through_unblock;

typedef struct callback {
    managed_fn *callee;
    void *object;
    uint64_t number, result;
    sm_context *older;
    sm_world *world;
} callback;

static void call_managed(void *data)
{
    callback *call = data;
    call->result = call->callee(call->object, call->number);
}

static void call_back(void *data)
{
    callback *call = data;
    if (call->world)
        sm_world_unblock(call->world, call_managed, call);
    else
        sm_reenter(call->older, call_managed, call);
}

static void call_native(void *call)
{
    bare_call(call_back, call);
}

static void call_native_parked(sm_context *context, void *call)
{
    ((callback *)call)->older = context;
    call_native(call);
}

uint64_t through_reenter(managed_fn *callee, void *object, uint64_t number)
{
    callback call = {callee, object, number, 0, NULL, NULL};
    sm_park(call_native_parked, &call);
    return call.result;
}

uint64_t through_unblock(managed_fn *callee, void *object, uint64_t number)
{
    callback call = {callee, object, number, 0, NULL, NULL};
    if (sm_world_create(NULL, &call.world, NULL) || sm_world_attach(call.world, NULL, NULL))
        return 0;
    sm_world_block(call.world, call_native, &call);
    sm_world_destroy(call.world);
    return call.result;
}
