/*
 * What sm_park() means to each world of the calling thread. Its callee may switch stacks, and may
 * return on another thread, or once the world is gone.
 */
#include "world/world.h"

typedef struct park {
    sm_context *context;
    sm_parked_fn *fn;
    void *data;
    const sm_world *listed_in; /* For sm_fiber_park(). */
    sm_mutator *next;          /* The thread's record in the next world to tell. */
} park;

/* How it was in one world. */
typedef struct earlier {
    const sm_world *world; /* Only compare it. */
    const sm_context *context;
    sm_ticket block;
    uint64_t private_park; /* One that a listed fiber takes with it. */
} earlier;

static void resume(void *data)
{
    const earlier *was = data;
    sm_mutator *self = sm_first_mutator_of_thread();
    while (self && self->world != was->world)
        self = self->next_of_thread;
    if (!self || sm_is_stopper(self->world))
        return;
    sm_become_running(self);
    if (self->own.parked == was->context)
        self->own.parked = NULL;
    if (self->private_park == (uintptr_t)was->context || !self->private_park)
        self->private_park = was->private_park;
    if (was->block.link.older)
        sm_return_to_block(self, &was->block);
}

/* The block on a made stack goes with its fiber. One on the thread's own stack stays in force. */
static bool yields(const sm_mutator *self, const park *call)
{
    return !self->parked || (!sm_is_stopper(self->world) &&
                             (call->listed_in == self->world || !self->blocked_in.is_on_own_stack));
}

static void tell_next_world(void *data)
{
    park *call = data;
    sm_mutator *self = call->next;
    while (self && !yields(self, call))
        self = self->next_of_thread;
    if (!self) {
        call->fn(call->context, call->data);
        return;
    }
    call->next = self->next_of_thread;
    earlier was = {self->world, call->context,
                   self->parked ? self->blocked_in : (sm_ticket){.block = NULL}, 0};
    sm_become_running(self);

    bool is_listed = call->listed_in == self->world;
    if (sm_is_on_own_stack(self, call->context)) {
        if (!self->own.parked || is_listed) {
            self->own.parked = call->context;
            self->own.is_listed = is_listed;
        }
    } else if (is_listed) {
        was.private_park = self->private_park;
        self->private_park = 0;
    } else if (!self->private_park) {
        self->private_park = (uintptr_t)call->context;
    }
    sm_call_then(tell_next_world, call, resume, &was);
}

void sm_tell_worlds_of_park(sm_parked_fn *fn, void *data, sm_context *context)
{
    const sm_parking *listed = fn == sm_enter_parked_fiber ? data : NULL;
    tell_next_world(&(park){context, fn, data, listed ? listed->fiber->world : NULL,
                            sm_first_mutator_of_thread()});
}
