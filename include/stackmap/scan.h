/**
 * @file
 * Scanning a stack for its roots.
 *
 * A scan takes no lock, allocates nothing and makes no system call, unless it verifies, traces or
 * is asked to grow a buffer. It needs up to 6 KB of stack, or 7 KB with options, besides what the
 * visitor needs. Any number of threads may scan different stacks with one index.
 */
#ifndef STACKMAP_SCAN_H
#define STACKMAP_SCAN_H

#include <stackmap/index.h>

SM_BEGIN_DECLS

/** A parked stack. Valid until the function that sm_park() gave it to returns. */
typedef struct sm_context sm_context;

/**
 * Receives base slots in non-empty batches of unspecified size and order, each slot once a scan.
 * A slot may hold null or point outside the heap, and may be rewritten during this call.
 * The visitor must return: it may not throw or longjmp.
 */
typedef void sm_visit_fn(void **const *slots, size_t count, void *data);
typedef void sm_parked_fn(sm_context *context, void *data);

/**
 * Visit the roots of the calling thread's stack, across any C frames.
 *
 * On return, with any status, each derived pointer lies at its old distance from its base.
 * SM_OK means that every frame down to the stack's end was understood. After an error some slots
 * may have been visited, so a moving collector cannot go on. With @p visit NULL the scan only
 * checks the stack, and calls no handler of roots.
 */
SM_API sm_status sm_scan(sm_index *index, sm_visit_fn *visit, void *data, sm_error *err);

/**
 * Call @p fn, declaring that no frame older than it matters: scans end here, and the roots of any
 * older managed frame are lost, as verify mode reports. To pass over native code, use sm_reenter().
 */
SM_API void sm_enter(void (*fn)(void *data), void *data);

/**
 * Save the callee-saved registers, call @p fn, and reload them from where they were saved.
 *
 * While @p fn runs, blocks or is switched away from, any one thread at a time may scan the context.
 * The caller keeps @p fn from returning meanwhile. It may return or throw. longjmp restores
 * registers from its own copy, so with register roots a setjmp that is resumed after a collection
 * must be made under sm_park().
 */
SM_API void sm_park(sm_parked_fn *fn, void *data);

/**
 * Call @p fn, declaring that no frame between it and the sm_park() that made @p older has a root.
 * Scans and cursors go on at @p older, so the native code in between needs no unwind data.
 * @p older must stay valid until @p fn returns.
 */
SM_API void sm_reenter(sm_context *older, void (*fn)(void *data), void *data);

typedef void *sm_scope_fn(void **roots, void *data);

/**
 * Roots for code that the pass never sees: call @p fn with @p count null slots, and return what it
 * returns. The slots lie on this stack, and its scans visit them until @p fn is left in any way.
 */
SM_API void *sm_with_roots(size_t count, sm_scope_fn *fn, void *data);

/**
 * Visit the GC pointers in the global variables of every module that went through the pass, each
 * once. No other scan does. A global that is a stack object goes to the index's `visit_object`.
 *
 * If the loader may have changed since the last sync, it syncs first, and only then takes a lock.
 * No module with such globals may be closed or removed meanwhile.
 */
SM_API sm_status sm_scan_globals(sm_index *index, sm_visit_fn *visit, void *data, sm_error *err);

/** As sm_scan(), for every frame older than the sm_park() that made @p context. */
SM_API sm_status sm_scan_context(sm_index *index, sm_context *context, sm_visit_fn *visit,
                                 void *data, sm_error *err);

/** A derived pointer that has yet to follow its base. */
typedef struct sm_derived {
    void *slot;
    const void *base_slot;
    uintptr_t offset; /**< From its base. */
    size_t width;     /**< Of both slots: 8, or 4 for narrow roots. */
} sm_derived;

/** The caller's array. Scans append to it, so it can serve many stacks, and several passes. */
typedef struct sm_derived_buffer {
    sm_derived *items;
    size_t capacity;
    size_t count;
    size_t needed; /**< Scans without a visitor add to this in place of appending. */
} sm_derived_buffer;

/**
 * Flags for sm_scan_options.
 *
 * A *mark* takes the place of a return address. It shows that the older frames have not run since a
 * scan found only old objects in them. Returns, exceptions and longjmp pass it, and the runtime has
 * nothing to do. It is taken out when a later scan or a cursor changes one of those frames.
 */
typedef enum sm_scan_flag {
    /**
     * Mark the stack, by asking `stays_young`. A scan that fails, has no visitor, or ends at
     * `stop_at` leaves no mark. Outside a world, set it only in a collection's last pass.
     */
    SM_SCAN_LEAVE_MARKS = 1 << 0,
    /** Skip the frames beyond a mark. The collection must neither move nor free an old object. */
    SM_SCAN_STOP_AT_MARK = 1 << 1,
    /** Grow the `deferred` buffer. It starts zeroed, and sm_derived_buffer_free() frees it. */
    SM_SCAN_GROW_DEFERRED = 1 << 2,
} sm_scan_flag;

/** Zero is the default of every member but `size`. */
typedef struct sm_scan_options {
    size_t size; /**< sizeof(sm_scan_options) */
    /** Readable memory that holds the whole stack. A frame outside it fails the scan. */
    const void *stack_low, *stack_high;
    /**
     * End, with SM_OK, after the frame that reaches this address: a frame's stack pointer, or any
     * address in a managed frame. It is only an address, not a mark: if the stack has returned
     * past it and grown back, the new frames beyond it are skipped. Verify mode reports that.
     */
    const void *stop_at;
    /**
     * List derived pointers here and leave them alone, so that base slots may be rewritten at any
     * time until sm_derived_buffer_update(). Needs a parked context. A full buffer is SM_ERR_LIMIT.
     */
    sm_derived_buffer *deferred;

    uint32_t flags; /**< sm_scan_flag bits. */
    /**
     * Whether a root's object will still be young when this collection ends. It is given what the
     * visitor left in the slot, unless that is null, and the visitor's `data`. Marks need it.
     */
    bool (*stays_young)(const void *object, void *data);
    /**
     * The parked stack now lies this many bytes from where it ran, a multiple of 8. The context is
     * still what sm_park() gave. Nothing is read at the old place, and every address that the scan
     * takes or gives is in the copy. A copy can resume only at its old address.
     */
    ptrdiff_t stack_delta;
    /** In place of those in sm_index_options. */
    sm_visit_narrow_fn *visit_narrow;
    sm_visit_object_fn *visit_object;
} sm_scan_options;

/** sm_scan_context() with options; sm_scan() with options if @p context is NULL. */
SM_API sm_status sm_scan_with(sm_index *index, sm_context *context, const sm_scan_options *options,
                              sm_visit_fn *visit, void *data, sm_error *err);

/**
 * sm_scan_with() for each of @p count contexts, in shared batches. It is much faster than a call
 * for each of many small stacks. At most one may be NULL, for the calling thread's own stack. The
 * options apply to each, and may be NULL. It ends at the first stack that fails.
 */
SM_API sm_status sm_scan_contexts(sm_index *index, sm_context *const *contexts, size_t count,
                                  const sm_scan_options *options, sm_visit_fn *visit, void *data,
                                  sm_error *err);

/** Put each derived pointer at the offset from its base that it first had, and empty the buffer. */
SM_API void sm_derived_buffer_update(sm_derived_buffer *buffer);

/** Free what SM_SCAN_GROW_DEFERRED allocated, and zero the buffer. */
SM_API void sm_derived_buffer_free(sm_derived_buffer *buffer);

/**
 * Take this index's marks out of a stack, and end its idleness if it is a world's fiber. Do so when
 * old objects become young again.
 *
 * It walks the whole stack, or the calling thread's if @p context is NULL, and fails as a scan
 * would. Of the options, which may be NULL, it uses the bounds and `stack_delta`.
 */
SM_API sm_status sm_stack_unmark(sm_index *index, sm_context *context,
                                 const sm_scan_options *options, sm_error *err);

/**
 * Find whether a stack has a frame in any function of an added module. `*holds` is true after a
 * failure. The context and the options are as for sm_stack_unmark().
 */
SM_API sm_status sm_stack_holds_module(sm_index *index, sm_context *context,
                                       const sm_scan_options *options, const sm_module *module,
                                       bool *holds, sm_error *err);

SM_END_DECLS

#endif
