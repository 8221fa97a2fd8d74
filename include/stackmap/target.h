/**
 * @file
 * libstackmap-inspect: the GC roots of another process, for debuggers.
 *
 * A target is a process that is not running, seen through callbacks. It need not link libstackmap,
 * and nothing in it is written. Every record of a statepoint's shape is taken for one. A target
 * remembers what it has read, so make a new one whenever the process has run. The rule of
 * stackmap/names.h holds: only one thread at a time may be in these calls.
 */
#ifndef STACKMAP_TARGET_H
#define STACKMAP_TARGET_H

#include <stackmap/names.h>

SM_BEGIN_DECLS

typedef struct sm_target sm_target;

/** Read all @p size bytes of the target's memory, or return false. */
typedef bool sm_read_fn(uint64_t address, void *out, size_t size, void *data);

/** Get a thread's register, by DWARF number or SM_PROGRAM_COUNTER. False if it is not known. */
typedef bool sm_register_fn(uint32_t reg, uint64_t *value, void *thread);
#define SM_PROGRAM_COUNTER UINT32_MAX

/** Whether the process itself could read this address. A debugger can read more. */
typedef bool sm_can_read_fn(uint64_t address, void *data);

/** A line of /proc/PID/maps. Those that are no part of a loaded object are passed over. */
typedef struct sm_mapping {
    uint64_t start;
    uint64_t end; /**< 0 if all that is known is that the file's header is loaded at `start`. */
    uint64_t offset;
    const char *path; /**< As the process knows it. "[vdso]" is read from its memory. */
    const char *file; /**< If not NULL, opened in place of `path` under the sysroot. */
} sm_mapping;

/** Zero is the default of the members from `flags` on. */
typedef struct sm_target_options {
    size_t size; /**< sizeof(sm_target_options) */
    sm_read_fn *read;
    void *data;
    const sm_mapping *mappings; /**< Not kept, like the strings. */
    size_t mapping_count;
    sm_cpu cpu;     /**< x86-64, AArch64 or RISC-V 64, on any host. */
    uint32_t flags; /**< SM_INDEX_TRUST_STACK_SIZES, which a target that sets it also shows. */
    const char *sysroot;
    const char *debug_dir;    /**< As in sm_names_options. */
    sm_can_read_fn *can_read; /**< It gets `data`. The default is to try `read`. */
} sm_target_options;

/**
 * Index the target's files, and the code that it has added to an index of its own.
 * A module that is missing or refused does not fail this: a frame in it ends a walk.
 */
SM_API sm_status sm_target_create(const sm_target_options *options, sm_target **out, sm_error *err);

/** NULL is allowed. */
SM_API void sm_target_destroy(sm_target *target);

/**
 * The problems that a walk does not report, though they can make it miss roots or names: no map at
 * all, a file of another build, damaged debug information, a damaged list of added code. Walks can
 * add to them. NULL past the last. Valid until the next walk.
 */
SM_API const sm_error *sm_target_get_problem(const sm_target *target, size_t index);

typedef enum sm_value_role {
    SM_VALUE_BASE = 1,
    SM_VALUE_DERIVED = 2,
    SM_VALUE_OBJECT = 3, /**< In the frame. Its value is its address. */
    SM_VALUE_DEOPT = 4,
} sm_value_role;

typedef enum sm_suspicion {
    SM_SUSPECT_UNREADABLE = 1 << 0, /**< A base, 4096 or more, in unmapped or protected memory. */
    SM_SUSPECT_NEAR_FAULT = 1 << 1, /**< At or near the address that sm_target_triage() found. */
} sm_suspicion;

typedef struct sm_target_value {
    sm_location location;
    sm_value_role role;
    bool has_address;  /**< If not, it is a constant, in the thread's register, or lost. */
    bool has_value;    /**< If not, it is in a register that nothing is known to keep. */
    bool has_distance; /**< It is derived, and both it and its base have a value. */
    uint8_t padding;
    uint64_t address;     /**< Of the slot, or of where the register is saved. */
    uint64_t value;       /**< Its first 8 bytes at most. */
    int64_t distance;     /**< From its base. */
    const char *variable; /**< The one that DWARF has in this place, or NULL. */
    uint64_t suspicions;  /**< sm_suspicion bits. */
} sm_target_value;

typedef enum sm_target_frame_status {
    SM_TARGET_FRAME_PRECISE = 1, /**< At a statepoint. */
    SM_TARGET_FRAME_FOREIGN = 2, /**< Code without statepoints. Only sm_with_roots() has values. */
    SM_TARGET_FRAME_OFF_SAFEPOINT =
        3,                    /**< Managed code, whose roots at this place are not known. */
    SM_TARGET_FRAME_LOST = 4, /**< The walk ends here, and fails with the reason. */
} sm_target_frame_status;

/** What is not known is NULL or 0. */
typedef struct sm_target_frame {
    sm_target_frame_status status;
    /** It has no usable unwind data, so its caller is a guess, which may have skipped some. */
    bool is_guessed;
    uint64_t pc; /**< Where it resumes. */
    uint64_t sp;
    uint64_t id; /**< The statepoint's. */

    const char *module;     /**< A file's path, or the name of added code. */
    uint64_t module_offset; /**< `pc` as the file was linked; in added code, from its function. */
    const char *symbol;     /**< In added code, the name that its sm_code gave. */
    uint64_t symbol_offset;
    const sm_source_line *lines;
    size_t line_count;

    /** Each base, with its derived pointers after it; then objects; then deopt values. */
    const sm_target_value *values;
    size_t value_count;

    bool is_added; /**< It is in added code. */
    /** The frame's own registers, as far as they are known. Pass it `registers`. */
    sm_register_fn *get_register;
    void *registers;
    /**
     * Not 0 deep in a recursion, where the frame repeats the one that came this many before it.
     * Neighbours that have one make a *fold*, which a listing can show as one line.
     */
    size_t fold_period;
} sm_target_frame;

/** The frame is valid only during the call. False ends the walk, with SM_OK. */
typedef bool sm_target_frame_fn(const sm_target_frame *frame, void *data);

/**
 * Give @p visit each frame of one thread, youngest first. As in a scan, a register's place that
 * several frames share is listed once. A stack of over 2^24 frames is SM_ERR_LIMIT.
 */
SM_API sm_status sm_target_walk(sm_target *target, sm_register_fn *get_register, void *thread,
                                sm_target_frame_fn *visit, void *data, sm_error *err);

typedef struct sm_target_fiber {
    uint64_t address; /**< Of its sm_fiber. */
    uint64_t data;    /**< What sm_fiber_add() was given. */
    uint64_t context; /**< Where its context is now. */
} sm_target_fiber;

/**
 * The parked fibers of all the target's worlds, oldest first; NULL past the last. Valid while the
 * target is.
 */
SM_API const sm_target_fiber *sm_target_get_fiber(const sm_target *target, size_t index);

/** sm_target_walk() for a fiber. Addresses in a copied stack are those of the copy. */
SM_API sm_status sm_target_walk_fiber(sm_target *target, const sm_target_fiber *fiber,
                                      sm_target_frame_fn *visit, void *data, sm_error *err);

/** One root in a global variable. Only `role`, the address, the value and the suspicions are set.
 */
typedef struct sm_target_global {
    const char *module;
    const char *symbol; /**< NULL if the variable has none. */
    uint64_t offset;    /**< In the variable. */
    sm_target_value root;
} sm_target_global;

/** It is valid only during the call. False ends the walk, with SM_OK. */
typedef bool sm_target_global_fn(const sm_target_global *global, void *data);

/** Give @p visit each root that sm_scan_globals() would visit, except those that are null. */
SM_API sm_status sm_target_walk_globals(sm_target *target, sm_target_global_fn *visit, void *data,
                                        sm_error *err);

SM_END_DECLS

#endif
