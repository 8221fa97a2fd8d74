/*
 * The world's list of fibers.
 *
 * Parking and resuming take no lock as a rule: no stop goes on while the thread is running, and one
 * thread at a time has a fiber. The lock is for the array, and for threads that a stop ignores.
 */
#include "base/error.h"
#include "world/world.h"

static bool is_running(const sm_world *world)
{
    const sm_mutator *self = sm_current_mutator(world);
    return self && !self->parked;
}

/* Returns with the lock held, and no other thread's stop under way. */
static sm_held_lock hold_outside_stops(sm_world *world)
{
    sm_held_lock held = sm_lock_take(&world->lock);
    if (world->stopped && !sm_is_stopped_by_this_thread(world))
        sm_world_sit_out_stop(world);
    return held;
}

#define HOLD_OUTSIDE_STOPS(world) \
    __attribute__((cleanup(sm_lock_release), unused)) sm_held_lock held_ = hold_outside_stops(world)

static void swap(sm_world *world, size_t a, size_t b)
{
    sm_fiber **fibers = world->fibers.items, *first = fibers[a];
    fibers[a] = fibers[b];
    fibers[b] = first;
    fibers[a]->number = a;
    fibers[b]->number = b;
}

/* With the lock held. */
static void make_recent(sm_fiber *fiber)
{
    sm_world *world = fiber->world;
    fiber->is_idle = false;
    if (fiber->number >= world->recent_count)
        swap(world, fiber->number, world->recent_count++);
}

void sm_world_sort_fibers(sm_world *world)
{
    for (size_t i = world->recent_count; world->has_newly_recent && i < world->fibers.count; i++) {
        if (!world->fibers.items[i]->is_idle)
            make_recent(world->fibers.items[i]);
    }
    for (size_t i = world->recent_count; world->has_newly_idle && i--;) {
        if (world->fibers.items[i]->is_idle)
            swap(world, i, --world->recent_count);
    }
    world->has_newly_recent = world->has_newly_idle = false;
    if (world->has_failed_in_stop) /* That scan may not have come to each woken fiber. */
        world->woken_count_to_be = world->woken_count;
    world->woken_count = world->woken_count_to_be;
    world->was_marked_in_stop = world->has_failed_in_stop = false;
}

/* With the lock held. */
static void set_stray(sm_fiber *fiber, bool is_stray)
{
    fiber->world->stray_count += (size_t)is_stray - fiber->is_stray;
    fiber->is_stray = is_stray;
    fiber->resumer = pthread_self();
}

void sm_adopt_stray_fibers(sm_world *world)
{
    for (size_t i = 0; world->stray_count && i < world->fibers.count; i++) {
        sm_fiber *fiber = world->fibers.items[i];
        if (fiber->is_stray && pthread_equal(fiber->resumer, pthread_self()))
            set_stray(fiber, false);
    }
}

sm_status sm_fiber_add(sm_world *world, void *fiber_data, sm_fiber **out, sm_error *err)
{
    *out = NULL;
    sm_fiber *fiber = malloc(sizeof *fiber);
    HOLD_OUTSIDE_STOPS(world);
    if (!fiber || !SM_APPEND(&world->fibers, fiber)) {
        free(fiber);
        return SM_OUT_OF_MEMORY(err);
    }
    *fiber = (sm_fiber){.described.data = (uintptr_t)fiber_data,
                        .world = world,
                        .number = world->fibers.count - 1,
                        .is_idle = true};
    sm_link_described(&world->described.first_fiber, &fiber->link);
    *out = fiber;
    return SM_OK;
}

void sm_fiber_remove(sm_fiber *fiber)
{
    if (!fiber)
        return;
    sm_world *world = fiber->world;
    HOLD_OUTSIDE_STOPS(world);
    sm_unlink_described(&fiber->link);
    set_stray(fiber, false);
    if (fiber->number < world->recent_count)
        swap(world, fiber->number, --world->recent_count);
    swap(world, fiber->number, --world->fibers.count);
    free(fiber);
}

/* A null `made_at` says that the fiber runs. */
static void store_context(sm_fiber *fiber, sm_context *made_at, ptrdiff_t stack_delta)
{
    fiber->made_at = made_at;
    fiber->described.context = made_at ? (uintptr_t)made_at + (uint64_t)stack_delta : 0;
}

static void note_parked(const sm_parking *job)
{
    sm_fiber *fiber = job->fiber;
    fiber->token_distance = (int32_t)((const char *)&job->fiber - (const char *)job->context);
    if (is_running(fiber->world) && !fiber->is_idle && !fiber->is_stray) {
        store_context(fiber, job->context, 0);
        return;
    }
    HOLD_OUTSIDE_STOPS(fiber->world);
    make_recent(fiber);
    set_stray(fiber, false);
    store_context(fiber, job->context, 0);
}

/* From here on the fiber's frames are the thread's, so no stop may go ahead without that thread. */
static void note_resumed(void *resumed)
{
    sm_fiber *fiber = resumed;
    sm_mutator *self = sm_current_mutator(fiber->world);
    if (self && self->parked && !sm_is_stopper(fiber->world))
        sm_become_running(self);
    if (self) {
        store_context(fiber, NULL, 0);
        return;
    }
    HOLD_OUTSIDE_STOPS(fiber->world);
    set_stray(fiber, true);
    store_context(fiber, NULL, 0);
}

static void switch_away(void *data)
{
    const sm_parking *job = data;
    job->fn(job->context, job->data);
}

static void run_parked(void *data)
{
    const sm_parking *job = data;
    note_parked(job);
    sm_call_then(switch_away, data, note_resumed, job->fiber);
}

/* If the thread polls or blocks before it has switched away, its own scan must end here. */
void sm_enter_parked_fiber(sm_context *context, void *data)
{
    ((sm_parking *)data)->context = context;
    sm_enter(run_parked, data);
}

SM_RAW_STACK void sm_fiber_park(sm_fiber *fiber, sm_parked_fn *fn, void *data)
{
    sm_park(sm_enter_parked_fiber, &(sm_parking){fiber, fn, data, NULL});
}

void sm_fiber_move(sm_fiber *fiber, ptrdiff_t stack_delta)
{
    if (is_running(fiber->world)) {
        store_context(fiber, fiber->made_at, stack_delta);
        return;
    }
    HOLD_OUTSIDE_STOPS(fiber->world);
    store_context(fiber, fiber->made_at, stack_delta);
}

sm_status sm_fiber_unmark(sm_fiber *fiber, sm_index *index, sm_error *err)
{
    HOLD_OUTSIDE_STOPS(fiber->world);
    make_recent(fiber);
    if (!fiber->made_at)
        return SM_OK;
    SM_TRY(sm_account_for_fiber(fiber, err));
    sm_context *context = sm_fiber_context(fiber);
    context->made_at =
        sm_context_made_at(context); /* So that the world need not look at the others. */
    return sm_stack_unmark(index, context, NULL, err);
}
