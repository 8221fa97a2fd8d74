/*
 * Blocking and unblocking. A block belongs to the stack that it was made on, not to a thread: a
 * fiber can yield inside one, and come back on another thread.
 *
 * A return or an exception leaves a block through sm_call_then(). longjmp, and a thread's exit past
 * code without unwind data, leave it through an exit hook. On the thread's own stack that is set as
 * long as the block is open. On a made stack it is set only while the thread is blocked there,
 * since the stack may then move or go.
 */
#include "world/world.h"

/* It is odd, so no two serials are the same. It makes them unlike other words on a stack. */
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

typedef struct sm_block {
    sm_world *world;
    sm_ticket ticket;
    uint64_t token;           /* The ticket's serial until the block ends. */
    const sm_mutator *thread; /* The last to be parked here. It may be gone, so only compare it. */
    sm_own_stack outer;
    bool has_own_hook;
    sm_exit_hook hook;
} sm_block;

static SM_RAW_STACK bool is_open(const sm_weak_link *block)
{
    return block->older && *block->token == block->serial;
}

/* musl's longjmp runs no hook, so the record may be stale. */
sm_context *sm_own_block(const sm_mutator *self)
{
    return is_open(&self->own.block) ? self->own.block.older : NULL;
}

/* What lies above an open block is a fiber's stack in an older frame. */
bool sm_is_on_own_stack(const sm_mutator *self, const void *address)
{
    const sm_context *block = sm_own_block(self);
    return sm_is_on_thread_stack(address) && (!block || address < (const void *)block);
}

/* Hooks are a stack too, so this comes before any other is set or unset. */
static void unset_made_hook(void)
{
    for (sm_mutator *each = sm_first_mutator_of_thread(); each; each = each->next_of_thread) {
        if (each->has_made_hook)
            sm_exit_hook_unset(&each->made_hook);
        each->has_made_hook = false;
    }
}

void sm_become_running(sm_mutator *self)
{
    if (self->has_made_hook)
        unset_made_hook();
    if (self->parked)
        sm_mutator_unpark(self);
}

/* The block's stack is running on this thread, so any other that is parked there is no longer. */
static void take_over(sm_block *block, sm_mutator *self)
{
    if (self)
        sm_become_running(self);
    if (self != block->thread)
        sm_world_disown(block->world, block->ticket.link.older);
    block->thread = self;
}

static void end_block(void *data)
{
    sm_block *block = data;
    if (!block->token)
        return;
    sm_mutator *self = sm_current_mutator(block->world);
    bool is_own = self && self == block->thread && block->ticket.is_on_own_stack;
    take_over(block, self);
    block->token = 0;
    if (is_own)
        self->own = block->outer;
    if (is_own && block->has_own_hook) {
        unset_made_hook();
        sm_exit_hook_unset(&block->hook);
    }
    if (self && self->detach_wanted)
        sm_world_detach(block->world);
}

static void end_block_by_hook(void *data)
{
    sm_block *block = data;
    sm_mutator *self = sm_current_mutator(block->world);
    if (self && !block->has_own_hook)
        self->has_made_hook = false;
    block->has_own_hook = false;
    end_block(block);
}

static void become_blocked(sm_mutator *self, sm_block *block)
{
    self->blocked_in = block->ticket;
    if (!block->ticket.is_on_own_stack) {
        unset_made_hook();
        sm_exit_hook_set(&block->hook, end_block_by_hook, block);
        self->made_hook = block->hook;
        self->has_made_hook = true;
    }
    sm_mutator_park(self, block->ticket.link.older);
}

void sm_return_to_block(sm_mutator *self, const sm_ticket *ticket)
{
    if (ticket->is_on_own_stack ? self->own.block.serial != ticket->link.serial
                                : !is_open(&ticket->link))
        return;
    take_over(ticket->block, self);
    become_blocked(self, ticket->block);
}

typedef struct blocking_call {
    sm_mutator *self;
    void (*fn)(void *data);
    void *data;
} blocking_call;

static SM_RAW_STACK void run_blocked(sm_context *context, void *data)
{
    const blocking_call *call = data;
    sm_mutator *self = call->self;
    sm_block block = {self->world, .thread = self, .outer = self->own};
    block.token = (++self->block_count * 2 + 1) * SCATTER;
    block.ticket = (sm_ticket){
        {context, &block.token, block.token}, &block, sm_is_on_own_stack(self, context)};
    block.has_own_hook = block.ticket.is_on_own_stack;
    if (block.has_own_hook) {
        self->own = (sm_own_stack){.block = block.ticket.link};
        unset_made_hook();
        sm_exit_hook_set(&block.hook, end_block_by_hook, &block);
    }
    sm_vet_thread_for_marks();
    become_blocked(self, &block);
    sm_call_then(call->fn, call->data, end_block, &block);
}

void sm_world_block(sm_world *world, void (*fn)(void *data), void *data)
{
    sm_mutator *self = sm_current_mutator(world);
    if (self && !self->parked)
        sm_capture(run_blocked, &(blocking_call){self, fn, data});
    else
        fn(data);
}

static void do_nothing(void *data)
{
    (void)data;
}

void sm_world_poll(sm_world *world)
{
    if (atomic_load_explicit(world->flag, memory_order_relaxed))
        sm_world_block(world, do_nothing, NULL);
}

typedef struct callback {
    sm_world *world;
    sm_ticket ticket;
    void (*fn)(void *data);
    void *data;
    bool is_on_own_stack;
} callback;

static void call_linked(void *data)
{
    const callback *call = data;
    sm_reenter(sm_pointer((uintptr_t)&call->ticket.link + 1), call->fn, call->data);
}

static void end_callback(void *data)
{
    const callback *call = data;
    sm_mutator *self = sm_current_mutator(call->world);
    if (self && call->is_on_own_stack)
        self->own.is_called_back = false;
    if (self)
        sm_return_to_block(self, &call->ticket);
}

/* A fiber that a blocked scheduler runs needs no link, as the scheduler's stack is then held. */
SM_RAW_STACK void sm_world_unblock(sm_world *world, void (*fn)(void *data), void *data)
{
    sm_mutator *self = sm_current_mutator(world);
    if (!self || !self->parked || sm_is_stopper(world)) {
        fn(data);
        return;
    }
    callback call = {world, self->blocked_in, fn, data, false};
    sm_become_running(self);
    call.is_on_own_stack = sm_is_on_own_stack(self, &call);
    self->own.is_called_back |= call.is_on_own_stack;
    if (call.ticket.is_on_own_stack && !call.is_on_own_stack)
        sm_call_then(fn, data, end_callback, &call);
    else
        sm_call_then(call_linked, &call, end_callback, &call);
}
