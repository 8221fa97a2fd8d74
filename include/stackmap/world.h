/**
 * @file
 * Optional: stopping all mutator threads for a collection, and a list of fibers. Cooperative, and
 * without signals.
 *
 * An attached thread is *running* until it polls or blocks, and a stop waits for every running
 * thread. So a running thread must not wait for anything that a stopped one may hold: take such
 * locks inside sm_world_block(). Each call concerns the calling thread.
 *
 * A scan finds the roots of attached threads and listed fibers. It fails with SM_ERR_UNLISTED_STACK
 * if it can tell that another stack has managed frames.
 *
 * A forked child's world has only the thread that forked, and a stop goes on there only if it was
 * that thread's. Fork while running or inside your own stop: otherwise the child's heap may be in
 * the middle of another thread's collection.
 */
#ifndef STACKMAP_WORLD_H
#define STACKMAP_WORLD_H

#include <stackmap/scan.h>

SM_BEGIN_DECLS

typedef struct sm_world sm_world;
typedef void sm_thread_fn(sm_context *context, void *thread_data, void *data);

/**
 * @p flag, which may be NULL, is the runtime's own word, and must outlive the world. It is not 0
 * while a stop is wanted, so compiled code can poll with one relaxed load of a global, and call
 * sm_world_poll() only then. `*out` is NULL after a failure.
 */
SM_API sm_status sm_world_create(uint32_t *flag, sm_world **out, sm_error *err);

/** Frees the fibers too. No other thread may be attached, or in a call on it. NULL is allowed. */
SM_API void sm_world_destroy(sm_world *world);

/** Make this thread a running mutator, after any stop that is under way. */
SM_API sm_status sm_world_attach(sm_world *world, void *thread_data, sm_error *err);

/**
 * The thread's stack must hold no more roots. Inside sm_world_block() or sm_world_stop() it takes
 * effect when the outermost of those returns. A thread that exits is detached by itself.
 */
SM_API void sm_world_detach(sm_world *world);

/** If a stop is wanted, park until it is over. Does nothing on a thread that is not running. */
SM_API void sm_world_poll(sm_world *world);

/**
 * Call @p fn, which must not touch the GC heap, with this thread parked: collections go ahead
 * without it. If one is under way when @p fn returns, throws or is cancelled, wait for its end.
 *
 * On a fiber, a park inside @p fn is a yield: the thread runs again, and the one on which the park
 * returns is blocked in its place.
 */
SM_API void sm_world_block(sm_world *world, void (*fn)(void *data), void *data);

/**
 * The reverse, for a callback from blocked native code: call @p fn with this thread running.
 * Scans pass over the native code, as with sm_reenter(), whichever stack that calls back from.
 */
SM_API void sm_world_unblock(sm_world *world, void (*fn)(void *data), void *data);

/**
 * Stop every attached thread, call @p fn, which must return, and resume them.
 *
 * Any thread may call it, attached or not. Threads that ask at once are served in the order of
 * asking, each parked while it waits, so @p fn should check whether a collection is still needed.
 * If the caller was running, no other stop comes between the end of @p fn and its next poll.
 */
SM_API void sm_world_stop(sm_world *world, void (*fn)(void *data), void *data);

/** During a stop: scan every parked fiber and attached thread, the stopping one included. */
SM_API sm_status sm_world_scan(sm_world *world, sm_index *index, sm_visit_fn *visit, void *data,
                               sm_error *err);

/** During a stop: call @p fn for every attached thread, say to share the scans among workers. */
SM_API sm_status sm_world_each_thread(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err);

/** Zero it before each scan that several threads share. */
typedef struct sm_shared_scan {
    uint64_t internal[8];
} sm_shared_scan;

/**
 * sm_world_scan() with options, which may be NULL. Those that concern one stack must be zero: the
 * bounds, `stop_at` and `stack_delta`. With SM_SCAN_STOP_AT_MARK, a fiber that has not run since a
 * marking scan found only old objects in it is skipped untouched, unless it has stack objects.
 *
 * Threads that pass the same @p shared, with the same options, each take stacks until none is
 * left. The scan is done when all have returned. @p shared is NULL for a thread that works alone.
 */
SM_API sm_status sm_world_scan_with(sm_world *world, sm_index *index, sm_shared_scan *shared,
                                    const sm_scan_options *options, sm_visit_fn *visit, void *data,
                                    sm_error *err);

/** During a stop: sm_stack_holds_module() for every attached thread and parked fiber. */
SM_API sm_status sm_world_holds_module(sm_world *world, sm_index *index, const sm_module *module,
                                       bool *holds, sm_error *err);

/**
 * A stack that the world scans while it is parked: a fiber's, a coroutine's or a scheduler's own.
 * The library does not make or switch stacks. On a thread that is neither running nor the stopping
 * one, each call on a fiber waits for the end of any stop.
 */
typedef struct sm_fiber sm_fiber;

/** It has no roots until it first parks. `*out` is NULL after a failure. */
SM_API sm_status sm_fiber_add(sm_world *world, void *fiber_data, sm_fiber **out, sm_error *err);

/**
 * A fiber that is removed while parked must never be resumed. NULL is allowed. Do not call this
 * inside a scan of the world, or a loop over its stacks.
 */
SM_API void sm_fiber_remove(sm_fiber *fiber);

/**
 * sm_park() on the fiber's own stack: until @p fn returns, the world scans the older frames as this
 * fiber's, and no longer as any thread's. @p fn switches to another stack, and may return on any
 * attached thread. The thread is running in @p fn, and so is the one on which it returns.
 * Inside a stop, do not park the stack that asked for the stop.
 */
SM_API void sm_fiber_park(sm_fiber *fiber, sm_parked_fn *fn, void *data);

/**
 * Say that a parked fiber's stack now lies @p stack_delta bytes from where it ran, as in
 * sm_scan_options. Copy it back, and call this with 0, before resuming it.
 */
SM_API void sm_fiber_move(sm_fiber *fiber, ptrdiff_t stack_delta);

/** sm_stack_unmark() for a fiber if it is parked, after which the next scan visits all of it. */
SM_API sm_status sm_fiber_unmark(sm_fiber *fiber, sm_index *index, sm_error *err);

/**
 * During a stop: call @p fn for every parked fiber, with its `fiber_data`. The context of a moved
 * one lies in the copy, and needs no `stack_delta`.
 */
SM_API sm_status sm_world_each_fiber(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err);

SM_END_DECLS

#endif
