/*
 * Stopping the world. Threads that want a stop are *askers*, and are served in order.
 *
 * Those that are waiting when the world stops make a *round*. Between their stops the flag stays
 * up, and only the last asker is *released*, to run until its next poll. So each stop costs the
 * same, however many threads there are.
 */
#include "world/world.h"

typedef struct stop {
    sm_world *world;
    void (*fn)(void *data);
    void *data;
    sm_mutator *caller; /* If it was running when it asked. */
    sm_link link;
    pthread_cond_t turn;
    int cancel_state;
    bool is_over, has_exit_hook;
    sm_exit_hook exit_hook;
} stop;

void sm_wake_first_asker(sm_world *world)
{
    if (world->askers.first)
        pthread_cond_signal(&SM_LIST_ITEM(stop, world->askers.first)->turn);
}

void sm_forget_askers_in_child(sm_world *world)
{
    world->askers = (sm_list){0};
    world->asker_count = world->left_in_round = 0;
    world->unchecked = world->released = NULL;
}

/* A thread that has been seen parked cannot run again while the flag is up. */
static bool any_running(sm_world *world)
{
    while (world->unchecked && world->unchecked->parked)
        world->unchecked = SM_LIST_ITEM(sm_mutator, world->unchecked->link.next);
    return world->unchecked || (world->released && !world->released->parked);
}

static void begin_stop(stop *own)
{
    sm_world *world = own->world;
    SM_HOLD(&world->lock);
    pthread_cond_init(&own->turn, NULL);
    sm_list_insert(&world->askers, &own->link, NULL);
    world->asker_count++;
    while (world->askers.first != &own->link || world->stopped ||
           (!world->left_in_round && world->held_up))
        sm_lock_wait(&world->lock, &own->turn);
    if (!world->left_in_round) {
        atomic_exchange(world->flag, 1);
        world->unchecked = SM_LIST_ITEM(sm_mutator, world->mutators.first);
    }
    while (any_running(world))
        sm_lock_wait(&world->lock, &world->parking);

    world->left_in_round = (world->left_in_round ? world->left_in_round : world->asker_count) - 1;
    world->asker_count--;
    sm_list_remove(&world->askers, &own->link);
    pthread_cond_destroy(&own->turn);
    world->stopper = pthread_self();
    world->stopped = true;
}

static void resume_all(sm_world *world, sm_mutator *caller)
{
    SM_HOLD(&world->lock);
    /* The caller runs from this moment, so the next stop cannot move what it has just made. */
    if (caller)
        caller->parked = false;
    world->released = world->left_in_round ? caller : NULL;
    sm_world_sort_fibers(world);
    world->outsider = NULL;
    world->stopped = false;
    if (!world->left_in_round) {
        *world->flag = 0;
        pthread_cond_broadcast(&world->resuming);
    }
    sm_wake_first_asker(world);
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

static SM_RAW_STACK void run_stop(sm_context *context, void *data)
{
    stop own = *(stop *)data;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &own.cancel_state);
    own.has_exit_hook = sm_is_on_thread_stack(context);
    begin_stop(&own);
    own.world->outsider = sm_first_mutator_of_thread() ? NULL : context;
    if (own.has_exit_hook)
        sm_exit_hook_set(&own.exit_hook, end_stop_at_exit, &own);
    sm_call_then(own.fn, own.data, end_stop, &own);
}

static void capture_and_stop(void *data)
{
    sm_capture(run_stop, data);
}

typedef struct nested_stop {
    sm_mutator *self;
    sm_context *outer;
} nested_stop;

static void end_nested_stop(void *data)
{
    const nested_stop *nested = data;
    if (nested->self)
        nested->self->context = nested->outer;
}

/* The stopper has run more code since it parked, finalisers perhaps, whose frames count too. */
static void run_nested_stop(sm_context *context, void *data)
{
    const stop *request = data;
    sm_mutator *self = sm_current_mutator(request->world);
    nested_stop nested = {self, self ? atomic_exchange(&self->context, context) : NULL};
    sm_call_then(request->fn, request->data, end_nested_stop, &nested);
}

void sm_world_stop(sm_world *world, void (*fn)(void *data), void *data)
{
    sm_mutator *self = sm_current_mutator(world);
    stop request = {.world = world, .fn = fn, .data = data};
    request.caller = self && !self->parked ? self : NULL;
    if (sm_is_stopper(world))
        sm_capture(run_nested_stop, &request);
    else
        sm_world_block(world, capture_and_stop, &request);
}
