/*
 * Scanning a stack for its roots.
 *
 * A scan takes no lock, allocates nothing and makes no system call, unless it verifies or traces.
 * It needs up to 6 KB of stack, besides what the visitor needs. Any number of threads may scan
 * different stacks with one index.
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
 * older managed frame are lost. To pass over native code, use sm_reenter().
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
 * @since 0.2
 */
SM_API void sm_reenter(sm_context *older, void (*fn)(void *data), void *data);

/** As sm_scan(), for every frame older than the sm_park() that made @p context. */
SM_API sm_status sm_scan_context(sm_index *index, sm_context *context, sm_visit_fn *visit,
                                 void *data, sm_error *err);

/** A derived pointer that has yet to follow its base. */
typedef struct sm_derived {
    void *slot;
    const void *base_slot;
    uintptr_t old_base;
    size_t width; /**< Of both slots: 8, or 4 for narrow roots. */
} sm_derived;

/** The caller's array. Scans append to it, so one buffer can serve many stacks. */
typedef struct sm_derived_buffer {
    sm_derived *items;
    size_t capacity;
    size_t count;
    size_t needed; /**< Scans without a visitor add to this in place of appending. */
} sm_derived_buffer;

/** Zero is the default of every member but `size`. */
typedef struct sm_scan_options {
    size_t size; /**< sizeof(sm_scan_options) */
    /** Readable memory that holds the whole stack. A frame outside it fails the scan. */
    const void *stack_low, *stack_high;
    /**
     * End, with SM_OK, after the frame that reaches this address: a frame's stack pointer, or any
     * address in a managed frame. It is only an address, not a watermark: if the stack has returned
     * past it and grown back, the new frames beyond it are skipped, and their roots lost.
     */
    const void *stop_at;
    /**
     * List derived pointers here and leave them alone, so that base slots may be rewritten at any
     * time until sm_derived_buffer_update(). Needs a parked context. A full buffer is SM_ERR_LIMIT.
     */
    sm_derived_buffer *deferred;
} sm_scan_options;

/** sm_scan_context() with options; sm_scan() with options if @p context is NULL. */
SM_API sm_status sm_scan_with(sm_index *index, sm_context *context, const sm_scan_options *options,
                              sm_visit_fn *visit, void *data, sm_error *err);

/**
 * sm_scan_with() for each of @p count contexts, in shared batches. It is much faster than a call
 * for each of many small stacks. At most one may be NULL, for the calling thread's own stack. The
 * options apply to each, and may be NULL. It ends at the first stack that fails.
 * @since 0.2
 */
SM_API sm_status sm_scan_contexts(sm_index *index, sm_context *const *contexts, size_t count,
                                  const sm_scan_options *options, sm_visit_fn *visit, void *data,
                                  sm_error *err);

/** Move each derived pointer as far as its base has moved, and empty the buffer. */
SM_API void sm_derived_buffer_update(sm_derived_buffer *buffer);

SM_END_DECLS

#endif
