/*
 * Optional: stopping all mutator threads for a collection. Cooperative, and without signals.
 *
 * An attached thread is *running* until it polls or blocks, and a stop waits for every running
 * thread. So a running thread must not wait for anything that a stopped one may hold: take such
 * locks inside sm_world_block(). Each call concerns the calling thread.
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

/** No other thread may be attached, or in a call on the world. NULL is allowed. */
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
 * On a fiber, an sm_park() inside @p fn is a yield: the thread runs again, and the one on which
 * sm_park() returns is blocked in its place. A fiber's stack must not lie inside a thread's own.
 */
SM_API void sm_world_block(sm_world *world, void (*fn)(void *data), void *data);

/**
 * The reverse, for a callback from blocked native code: call @p fn with this thread running.
 * Scans pass over the native code, as with sm_reenter(), if it is on the same stack as the block.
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

/** During a stop: sm_scan_context() for every attached thread, the stopping one included. */
SM_API sm_status sm_world_scan(sm_world *world, sm_index *index, sm_visit_fn *visit, void *data,
                               sm_error *err);

/** During a stop: call @p fn for every attached thread, say to share the scans among workers. */
SM_API sm_status sm_world_each_thread(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err);

SM_END_DECLS

#endif
