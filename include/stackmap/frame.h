/*
 * A cursor that steps through a parked stack frame by frame, youngest first.
 *
 * It takes no lock, allocates nothing and holds nothing, so it may be copied or abandoned. It is
 * valid while its context is, and one thread at a time may use it.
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
} sm_frame_kind;

typedef struct sm_frame {
    sm_frame_kind kind;
    bool interrupted;         /**< A signal stopped this frame, so it is not at a call. */
    uintptr_t return_address; /**< Where this frame resumes. */
    uintptr_t sp;             /**< Its stack pointer as its call started. */
    uintptr_t cfa;            /**< Its caller's. */
    sm_safepoint safepoint;   /**< All zero unless the frame is managed. */
    uint64_t reserved[3];
} sm_frame;

/** Place @p cursor before the frame that called sm_park(). */
SM_API void sm_cursor_init(sm_cursor *cursor, sm_index *index, sm_context *context);

/** Step to the next older frame. It fails as a scan would, and then stays where it failed. */
SM_API sm_status sm_cursor_next(sm_cursor *cursor, sm_frame *frame, sm_error *err);

/**
 * The address of a location of the current frame: the slot, the place where the register is saved,
 * or for a Direct location the object itself. A constant has none, which is SM_ERR_ARGUMENT.
 */
SM_API sm_status sm_cursor_address(const sm_cursor *cursor, const sm_location *location,
                                   void **address, sm_error *err);

/**
 * Copy the value of a location of the current frame into the @p size bytes at @p value, from
 * wherever it lives. Bytes beyond the location's size are zeroed; too few are SM_ERR_LIMIT.
 */
SM_API sm_status sm_cursor_read(const sm_cursor *cursor, const sm_location *location, void *value,
                                size_t size, sm_error *err);

SM_END_DECLS

#endif
