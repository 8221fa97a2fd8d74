/**
 * @file
 * A cursor that steps through a parked stack frame by frame, youngest first.
 *
 * It takes no lock, allocates nothing and holds nothing, so it may be copied or abandoned. It is
 * valid while its context is, and one thread at a time may use it. It sees through marks.
 */
#ifndef STACKMAP_FRAME_H
#define STACKMAP_FRAME_H

#include <stackmap/scan.h>

SM_BEGIN_DECLS

typedef struct sm_cursor {
    uint64_t internal[192];
} sm_cursor;

typedef enum sm_frame_kind {
    SM_FRAME_END = 0,     /**< The stack has ended. Further steps give this again. */
    SM_FRAME_MANAGED = 1, /**< Stopped at a statepoint. */
    SM_FRAME_FOREIGN = 2, /**< C, or anything else without statepoints. */
    SM_FRAME_SCOPE = 3,   /**< A call of sm_with_roots(), whose slots sm_cursor_visit() visits. */
} sm_frame_kind;

typedef struct sm_frame {
    sm_frame_kind kind;
    bool interrupted;         /**< A signal stopped this frame, so it is not at a call. */
    uintptr_t return_address; /**< Where this frame resumes. */
    uintptr_t sp;             /**< Its stack pointer as its call started. */
    uintptr_t cfa;            /**< Its caller's. */
    sm_safepoint safepoint;   /**< All zero unless the frame is managed. */
} sm_frame;

/** Place @p cursor before the frame that called sm_park(). */
SM_API void sm_cursor_init(sm_cursor *cursor, sm_index *index, sm_context *context);

/**
 * Likewise with a scan's options, which may be NULL. `stop_at` and the flags for marks are ignored.
 */
SM_API sm_status sm_cursor_init_with(sm_cursor *cursor, sm_index *index, sm_context *context,
                                     const sm_scan_options *options, sm_error *err);

/** Step to the next older frame. It fails as a scan would, and then stays where it failed. */
SM_API sm_status sm_cursor_next(sm_cursor *cursor, sm_frame *frame, sm_error *err);

/** sm_cursor_next(), but it leaves `frame->safepoint` alone, and so is much faster. */
SM_API sm_status sm_cursor_skim(sm_cursor *cursor, sm_frame *frame, sm_error *err);

/**
 * Do for the current frame what a scan would: visit its bases, and have its derived pointers
 * follow. A register's place that several frames share is visited once, and a second call does
 * nothing.
 */
SM_API sm_status sm_cursor_visit(sm_cursor *cursor, sm_visit_fn *visit, void *data, sm_error *err);

/**
 * The address of a location of the current frame: the slot, the place where the register is saved,
 * or for a Direct location the object itself. A constant has none, which is SM_ERR_ARGUMENT.
 * Any mark that hides the frame is taken out, so you may write there until the next scan.
 */
SM_API sm_status sm_cursor_address(const sm_cursor *cursor, const sm_location *location,
                                   void **address, sm_error *err);

/**
 * Copy the value of a location of the current frame into the @p size bytes at @p value, from
 * wherever it lives. Bytes beyond the location's size are zeroed; too few are SM_ERR_LIMIT.
 */
SM_API sm_status sm_cursor_read(const sm_cursor *cursor, const sm_location *location, void *value,
                                size_t size, sm_error *err);

/**
 * Find where one of the current frame's bases, derived pointers or objects stands in its record.
 *
 * After its deopt values, a record has a base and a derived location for each `gc.relocate`, and
 * then the objects. `*position` counts those locations from 0. For a base it is that of the first
 * pair in which the base is its own derived pointer, if there is one. A vector's lanes share a
 * position, and a slot of an alloca has none. It needs SM_INDEX_ROOT_POSITIONS, or for a prebuilt
 * index `smprep --root-positions`.
 */
SM_API sm_status sm_cursor_position(const sm_cursor *cursor, const sm_location *root,
                                    uint32_t *position, sm_error *err);

typedef struct sm_frame_function {
    uintptr_t start, end;    /**< Of its code. */
    const sm_module *module; /**< What sm_index_add() gave; NULL in a loaded object. */
    const char *module_name; /**< That, or the object's path. Valid while it is in the index. */
    uintptr_t module_bias;   /**< A loaded object's addresses less this are those in its file. */
} sm_frame_function;

/**
 * Describe the current frame's function, managed or foreign. One without unwind data has `start`
 * and `end` 0, unless it was added.
 */
SM_API sm_status sm_cursor_function(const sm_cursor *cursor, sm_frame_function *function,
                                    sm_error *err);

/**
 * The name of the current frame's function, valid while its module is in the index; or NULL.
 *
 * Added code has those of its sm_code. A loaded object has its file's symbols, mangled, and only
 * the exported ones if it is stripped. The first call in each reads that file, under the writers'
 * lock; with SM_INDEX_NO_FILES it has no names.
 */
SM_API const char *sm_cursor_name(const sm_cursor *cursor);

/**
 * Find the plain stackmaps and patchpoints of the current frame's function, in order of address.
 * @return How many there are. The first @p capacity of them are stored in @p sites.
 */
SM_API size_t sm_cursor_sites(const sm_cursor *cursor, sm_site *sites, size_t capacity);

SM_END_DECLS

#endif
