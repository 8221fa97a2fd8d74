/* Refuses a stopped world in which some stack's roots would be missed. world.h has the states. */
#include "walk/cursor.h"
#include "walk/left_stack.h"
#include "world/world.h"

/* Whether a walk from `start` meets a frame with roots; or, if `wanted` is not 0, that context. */
static bool leads_to(sm_index *index, sm_context *start, uint64_t wanted, sm_span bounds)
{
    sm_cursor_state cursor;
    sm_walker *walker = &cursor.scanner.walker;
    sm_scanner_init(&cursor.scanner, index, NULL, NULL);
    if (bounds.size) {
        walker->stack_low = bounds.start;
        walker->stack_high = sm_span_end(bounds);
    }
    sm_cursor_start(&cursor, start);
    while (sm_cursor_step(&cursor, NULL) == SM_OK && cursor.frame.kind != SM_FRAME_END) {
        if (wanted ? walker->regs.sp == wanted + sizeof(sm_context)
                   : cursor.frame.kind != SM_FRAME_FOREIGN)
            return true;
    }
    return false;
}

sm_status sm_account_for_world(const sm_world *world, sm_index *index, sm_error *err)
{
    if (!world->stopped)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "threads and fibers can be seen only inside sm_world_stop");
    if (world->stray_count)
        return SM_FAIL(err, SM_ERR_UNLISTED_STACK, 0,
                       "a fiber was resumed by a thread that is not attached, so nothing stops or "
                       "scans it; call sm_world_attach in each thread that runs fibers");
    if (index && world->outsider && leads_to(index, world->outsider, 0, (sm_span){0}))
        return SM_FAIL(err, SM_ERR_UNLISTED_STACK, 0,
                       "the thread that stopped the world has managed frames, and is not attached; "
                       "call sm_world_attach before it runs managed code, and detach only after");
    return SM_OK;
}

sm_context *sm_held_stack(const sm_mutator *thread)
{
    return thread->blocked_in.is_on_own_stack || thread->own.parked ? NULL : sm_own_block(thread);
}

#define LIST_IT "; add that stack with sm_fiber_add, and switch away from it in sm_fiber_park"

/* A world without fibers leaves each private stack to the runtime. */
sm_status sm_account_for_thread(const sm_mutator *thread, sm_index *index, sm_error *err)
{
    bool has_fibers = thread->world->fibers.count;
    if (has_fibers && thread->private_park &&
        !leads_to(index, thread->context, thread->private_park, (sm_span){0}))
        return SM_FAIL(err, SM_ERR_UNLISTED_STACK, 0,
                       "a fiber has yielded in sm_park, or left it by longjmp, and a world scans "
                       "only the fibers that it lists" LIST_IT);
    if (thread->blocked_in.is_on_own_stack)
        return SM_OK;

    sm_span memory = thread->own_memory;
    if (thread->own.parked) {
        if (!has_fibers || thread->own.is_listed || !memory.size ||
            !leads_to(index, thread->own.parked, 0, (sm_span){0, sm_span_end(memory)}))
            return SM_OK;
        return SM_FAIL(err, SM_ERR_UNLISTED_STACK, 0,
                       "a thread has left managed frames on its own stack in sm_park, and a world "
                       "scans only the fibers that it lists" LIST_IT);
    }
    sm_left_stack left = {memory, thread->attached_at, sm_own_block(thread)};
    uint64_t pc = left.held && !thread->own.is_called_back ? 0 : sm_find_left_frame(index, &left);
    if (!pc)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_UNLISTED_STACK, pc,
                   "a thread is on a fiber, and seems to have left a managed frame at 0x%" PRIx64
                   " on its own stack" LIST_IT,
                   pc);
}

SM_RAW_STACK sm_status sm_account_for_fiber(const sm_fiber *parked, sm_error *err)
{
    const sm_context *context = sm_fiber_context(parked);
    if (sm_context_made_at(context) == (uintptr_t)parked->made_at &&
        *(const sm_fiber *const *)((const char *)context + parked->token_distance) == parked)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                   "the stack of the fiber with data 0x%" PRIx64 " is not at %p any more; call "
                   "sm_fiber_move after copying it, or sm_fiber_remove before freeing it",
                   parked->described.data, (const void *)context);
}
