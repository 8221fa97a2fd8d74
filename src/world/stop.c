/* Stopping the world. */
#include "arch/native.h"
#include "os/thread.h"
#include "world/world.h"

typedef struct stop {
    sm_world *world;
    void (*fn)(void *data);
    void *data;
    sm_mutator *caller; /* If it was running when it asked. */
    int cancel_state;
    bool is_over, has_exit_hook;
    sm_exit_hook exit_hook;
} stop;

static bool any_running(const sm_world *world)
{
    SM_FOR_EACH (const sm_mutator, each, &world->mutators) {
        if (!each->parked)
            return true;
    }
    return false;
}

static void begin_stop(sm_world *world)
{
    SM_HOLD(&world->lock);
    uint64_t turn = world->turns_given++;
    while (world->turns_over != turn || world->held_up)
        sm_lock_wait(&world->lock, &world->resuming);
    atomic_exchange(world->flag, 1);
    while (any_running(world))
        sm_lock_wait(&world->lock, &world->parking);
    world->stopper = pthread_self();
    world->stopped = true;
}

static void resume_all(sm_world *world, sm_mutator *caller)
{
    SM_HOLD(&world->lock);
    /* The caller runs from this moment, so the next stop cannot move what it has just made. */
    if (caller)
        caller->parked = false;
    sm_world_sort_fibers(world);
    world->stopped = false;
    *world->flag = 0;
    world->turns_over++;
    pthread_cond_broadcast(&world->resuming);
}

static void end_stop(void *data)
{
    stop *own = data;
    if (own->is_over)
        return;
    own->is_over = true;
    if (own->has_exit_hook)
        sm_exit_hook_unset(&own->exit_hook);
    resume_all(own->world, own->caller);
    pthread_setcancelstate(own->cancel_state, NULL);
}

static void end_stop_at_exit(void *data)
{
    stop *own = data;
    own->has_exit_hook = false;
    end_stop(own);
}

static void run_stop(void *data)
{
    stop own = *(stop *)data;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &own.cancel_state);
    own.has_exit_hook = sm_is_on_thread_stack(__builtin_frame_address(0));
    begin_stop(own.world);
    if (own.has_exit_hook)
        sm_exit_hook_set(&own.exit_hook, end_stop_at_exit, &own);
    sm_call_then(own.fn, own.data, end_stop, &own);
}

/* The stopper has run more code since it parked, finalisers perhaps, whose frames count too. */
static void run_nested_stop(sm_context *context, void *data)
{
    const stop *nested = data;
    sm_mutator *self = sm_current_mutator(nested->world);
    sm_context *outer = self ? self->context : NULL;
    if (self)
        self->context = context;
    nested->fn(nested->data);
    if (self)
        self->context = outer;
}

void sm_world_stop(sm_world *world, void (*fn)(void *data), void *data)
{
    sm_mutator *self = sm_current_mutator(world);
    stop request = {.world = world, .fn = fn, .data = data};
    request.caller = self && !self->parked ? self : NULL;
    if (sm_is_stopper(world))
        sm_capture(run_nested_stop, &request);
    else
        sm_world_block(world, run_stop, &request);
}
