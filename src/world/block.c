/*
 * Blocking and unblocking. A block belongs to the stack that it was made on, not to a thread: a
 * fiber can yield inside one, and come back on another thread.
 *
 * Each way out goes through sm_call_then(), so that an exception or a cancellation takes it too.
 */
#include "arch/native.h"
#include "os/thread.h"
#include "world/world.h"

typedef struct sm_block {
    sm_world *world;
    sm_context *context;
    const sm_mutator *thread; /* The last to be parked here. It may be gone, so only compare it. */
    bool is_on_fiber;
    bool is_over;
    sm_exit_hook exit_hook;
    void (*fn)(void *data);
    void *data;
} sm_block;

/* The thread stays parked, if it is. */
static void drop_block(sm_mutator *self)
{
    if (self->has_exit_hook)
        sm_exit_hook_unset(&self->block->exit_hook);
    self->has_exit_hook = false;
    self->block = NULL;
}

void sm_become_running(sm_mutator *self)
{
    drop_block(self);
    if (self->parked)
        sm_mutator_unpark(self);
}

/* The thread that has the block's stack now, or NULL if that thread is not attached. */
static sm_mutator *take_over(sm_block *block)
{
    sm_mutator *self = sm_current_mutator(block->world);
    if (self != block->thread) {
        if (self)
            sm_become_running(self);
        sm_world_disown(block->world, block->context);
        block->thread = self;
        block->is_on_fiber = true;
    }
    return self;
}

static void end_block(void *data)
{
    sm_block *block = data;
    sm_mutator *self = block->is_over ? NULL : take_over(block);
    block->is_over = true;
    if (!self)
        return;
    sm_become_running(self);
    self->open_blocks -= !block->is_on_fiber;
    if (self->detach_wanted)
        sm_world_detach(block->world);
}

static void end_block_at_exit(void *data)
{
    sm_block *block = data;
    sm_current_mutator(block->world)->has_exit_hook = false;
    end_block(block);
}

static void become_blocked(void *data)
{
    sm_block *block = data;
    sm_mutator *self = block->is_over ? NULL : take_over(block);
    if (!self)
        return;
    if (self->context != block->context || self->block)
        sm_become_running(self);
    self->block = block;
    self->has_exit_hook = !block->is_on_fiber;
    if (self->has_exit_hook)
        sm_exit_hook_set(&block->exit_hook, end_block_at_exit, block);
    if (!self->parked)
        sm_mutator_park(self, block->context);
}

static void run_blocked(sm_context *context, void *data)
{
    sm_block block = *(sm_block *)data;
    sm_mutator *self = sm_current_mutator(block.world);
    block.context = context;
    block.thread = self;
    block.is_on_fiber = !sm_is_on_thread_stack(context);
    self->open_blocks += !block.is_on_fiber;
    become_blocked(&block);
    sm_call_then(block.fn, block.data, end_block, &block);
}

void sm_world_block(sm_world *world, void (*fn)(void *data), void *data)
{
    const sm_mutator *self = sm_current_mutator(world);
    if (self && !self->parked)
        sm_capture(run_blocked, &(sm_block){.world = world, .fn = fn, .data = data});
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

/* How a thread was parked when it was unblocked on a stack that may not be its block's. */
typedef struct parked_elsewhere {
    sm_world *world;
    const sm_mutator *thread;
    sm_context *context;
    sm_block *block;
} parked_elsewhere;

static void park_elsewhere_again(void *data)
{
    const parked_elsewhere *was = data;
    sm_mutator *self = sm_current_mutator(was->world);
    if (self != was->thread)
        return;
    if (was->block)
        become_blocked(was->block);
    else if (!self->parked)
        sm_mutator_park(self, was->context);
}

typedef struct reentry {
    sm_context *older;
    void (*fn)(void *data);
    void *data;
} reentry;

static void reenter(void *data)
{
    const reentry *call = data;
    sm_reenter(call->older, call->fn, call->data);
}

void sm_world_unblock(sm_world *world, void (*fn)(void *data), void *data)
{
    sm_mutator *self = sm_current_mutator(world);
    if (!self || !self->parked || sm_is_stopper(world)) {
        fn(data);
        return;
    }
    sm_block *block = self->block;
    sm_context *context = self->context;
    const void *here = __builtin_frame_address(0);
    sm_become_running(self);
    /* A fiber that a blocked scheduler runs has older frames of its own, and may outlive it. */
    if (block && block->is_on_fiber != sm_is_on_thread_stack(here) && here < (void *)context)
        sm_call_then(reenter, &(reentry){context, fn, data}, become_blocked, block);
    else
        sm_call_then(fn, data, park_elsewhere_again,
                     &(parked_elsewhere){world, self, context, block});
}

typedef struct yield {
    sm_mutator *next; /* The thread's record in the next world to look at. */
    sm_context *context;
    sm_parked_fn *fn;
    void *data;
} yield;

/*
 * A fiber yields by sm_park(), and takes its block with it: the thread goes on to run other code.
 * On a thread's own stack sm_park() is no yield, and the thread stays parked.
 */
static void run_outside_blocks(void *data)
{
    yield *call = data;
    sm_mutator *self = call->next;
    while (self && (!self->block || !self->parked || sm_is_stopper(self->world)))
        self = self->next_of_thread;
    if (!self) {
        call->fn(call->context, call->data);
        return;
    }
    sm_block *left = self->block;
    if (left->is_on_fiber)
        sm_become_running(self);
    else
        drop_block(self);
    call->next = self->next_of_thread;
    sm_call_then(run_outside_blocks, call, become_blocked, left);
}

void sm_park_captured(sm_parked_fn *fn, void *data, sm_context *context)
{
    run_outside_blocks(&(yield){sm_first_mutator_of_thread(), context, fn, data});
}
