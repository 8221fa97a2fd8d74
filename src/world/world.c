/* The world's list of threads: attaching, parking, detaching, and fork. */
#include "world/world.h"

#include "base/error.h"
#include "os/memory.h"

#include <stdlib.h>

sm_mutator *sm_current_mutator(const sm_world *world)
{
    return pthread_getspecific(world->key);
}

sm_mutator *sm_first_mutator_of_thread(void)
{
    return sm_thread_pointer();
}

bool sm_is_stopped_by_this_thread(const sm_world *world)
{
    return world->stopped && pthread_equal(world->stopper, pthread_self());
}

bool sm_is_stopper(sm_world *world)
{
    if (!world->stopped)
        return false;
    SM_HOLD(&world->lock);
    return sm_is_stopped_by_this_thread(world);
}

void sm_world_sit_out_stop(sm_world *world)
{
    world->held_up++;
    while (*world->flag)
        sm_lock_wait(&world->lock, &world->resuming);
    if (--world->held_up == 0)
        sm_wake_first_asker(world);
}

void sm_mutator_park(sm_mutator *self, sm_context *context)
{
    sm_world *world = self->world;
    atomic_store_explicit(&self->context, context, memory_order_relaxed);
    atomic_exchange(&self->parked, true);
    if (*world->flag) {
        SM_HOLD(&world->lock);
        pthread_cond_signal(&world->parking);
    }
}

void sm_mutator_unpark(sm_mutator *self)
{
    sm_world *world = self->world;
    atomic_exchange(&self->parked, false);
    if (!*world->flag)
        return;
    SM_HOLD(&world->lock);
    self->parked = true;
    pthread_cond_signal(&world->parking);
    sm_world_sit_out_stop(world);
    self->parked = false;
}

void sm_world_disown(sm_world *world, const sm_context *context)
{
    SM_HOLD(&world->lock);
    if (world->stopped)
        sm_world_sit_out_stop(world);
    SM_FOR_EACH (sm_mutator, each, &world->mutators) {
        if (each->parked && each->context == context) {
            each->parked = false;
            world->unchecked = SM_LIST_ITEM(sm_mutator, world->mutators.first);
        }
    }
}

/* The thread may be parked, if it exits on a fiber through code that runs no clean-ups. */
static void remove_mutator(void *data)
{
    sm_mutator *self = data;
    if (!self) /* mingw runs a destructor even for a key that was cleared. */
        return;
    sm_mutator *first = sm_first_mutator_of_thread(), **link = &first;
    while (*link != self)
        link = &(*link)->next_of_thread;
    *link = self->next_of_thread;
    sm_set_thread_pointer(first);

    sm_world *world = self->world;
    SM_HOLD(&world->lock);
    if (world->stopped)
        sm_world_sit_out_stop(world);
    sm_list_remove(&world->mutators, &self->link);
    if (world->unchecked == self)
        world->unchecked = SM_LIST_ITEM(sm_mutator, self->link.next);
    if (world->released == self)
        world->released = NULL;
    pthread_cond_signal(&world->parking);
    free(self);
}

/* The child has only the thread that forked, so no other's wait or stop will ever end. */
static void forget_other_threads(void *data)
{
    sm_world *world = data;
    SM_FOR_EACH (sm_mutator, each, &world->mutators) {
        if (each == sm_current_mutator(world))
            continue;
        sm_list_remove(&world->mutators, &each->link);
        each->next_of_thread = world->lost_in_fork;
        world->lost_in_fork = each;
    }
    bool is_stopped = sm_is_stopped_by_this_thread(world);
    world->stopped = is_stopped;
    *world->flag = is_stopped;
    sm_forget_askers_in_child(world);
    world->held_up = 0;
    pthread_cond_init(&world->parking, NULL);
    pthread_cond_init(&world->resuming, NULL);
}

sm_status sm_world_create(uint32_t *flag, sm_world **out, sm_error *err)
{
    *out = NULL;
    sm_world *world = calloc(1, sizeof *world);
    if (!world)
        return SM_OUT_OF_MEMORY(err);
    if (pthread_key_create(&world->key, remove_mutator) != 0) {
        free(world);
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "the process has no thread-specific key left");
    }
    world->flag = flag ? (_Atomic uint32_t *)flag : &world->own_flag;
    *world->flag = 0;
    pthread_cond_init(&world->parking, NULL);
    pthread_cond_init(&world->resuming, NULL);
    sm_lock_init(&world->lock, SM_INNER_LOCK, forget_other_threads, world);
    world->described.stop_flag = (uintptr_t)world->flag;
    sm_describe_world(&world->link);
    sm_watch_parks(sm_tell_worlds_of_park);
    *out = world;
    return SM_OK;
}

static void detach_now(sm_mutator *self)
{
    pthread_setspecific(self->world->key, NULL);
    remove_mutator(self);
}

void sm_world_destroy(sm_world *world)
{
    if (!world)
        return;
    if (sm_current_mutator(world))
        detach_now(sm_current_mutator(world));
    sm_withdraw(&world->link);
    for (size_t i = 0; i < world->fibers.count; i++)
        free(world->fibers.items[i]);
    free(world->fibers.items);
    sm_lock_fini(&world->lock);
    for (sm_mutator *lost = world->lost_in_fork, *next; lost; lost = next) {
        next = lost->next_of_thread;
        free(lost);
    }
    pthread_key_delete(world->key);
    pthread_cond_destroy(&world->parking);
    pthread_cond_destroy(&world->resuming);
    free(world);
}

/* A managed frame that is left on this stack will most likely lie near the attach. */
static sm_span own_memory_from(uint64_t here)
{
    const uint64_t reach = 16384;
    if (!sm_is_on_thread_stack(sm_pointer(here)))
        return (sm_span){0};
    sm_span whole = sm_thread_stack();
    uint64_t low = here & ~(uint64_t)(SM_SMALLEST_PAGE - 1);
    while (here - low < reach && low - SM_SMALLEST_PAGE >= whole.start &&
           sm_is_readable(low - SM_SMALLEST_PAGE))
        low -= SM_SMALLEST_PAGE;
    return sm_span_between(low, sm_span_end(whole));
}

sm_status sm_world_attach(sm_world *world, void *thread_data, sm_error *err)
{
    sm_mutator *self = sm_current_mutator(world);
    if (self && self->detach_wanted) {
        self->detach_wanted = false;
        self->data = thread_data;
        return SM_OK;
    }
    if (self || sm_is_stopper(world))
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "this thread is attached already, or has stopped the world");
    self = calloc(1, sizeof *self);
    if (!self || pthread_setspecific(world->key, self) != 0) {
        free(self);
        return SM_OUT_OF_MEMORY(err);
    }
    self->world = world;
    self->data = thread_data;
    self->attached_at = (uintptr_t)__builtin_frame_address(0);
    self->own_memory = own_memory_from(self->attached_at);
    static _Atomic uint64_t attach_count;
    self->block_count = ++attach_count << 36;
    self->next_of_thread = sm_first_mutator_of_thread();
    sm_set_thread_pointer(self);

    SM_HOLD(&world->lock);
    sm_world_sit_out_stop(world);
    sm_list_insert(&world->mutators, &self->link, world->mutators.first);
    sm_adopt_stray_fibers(world);
    return SM_OK;
}

void sm_world_detach(sm_world *world)
{
    sm_mutator *self = sm_current_mutator(world);
    if (!self)
        return;
    self->detach_wanted = true;
    if (!sm_own_block(self) && !self->parked)
        detach_now(self);
}
