/**
 * @file
 * The index: every safepoint of the process, by return address.
 *
 * Calls that change an index are serialised inside, and any number of threads may scan or look up
 * meanwhile. Only sm_index_destroy() must not race with another call. A forked child
 * can go on using its parent's index, whatever other threads were doing with it.
 */
#ifndef STACKMAP_INDEX_H
#define STACKMAP_INDEX_H

#include <stackmap/format.h>

SM_BEGIN_DECLS

typedef struct sm_index sm_index;
typedef struct sm_module sm_module;

/** Flags for sm_index_options. */
typedef enum sm_index_flag {
    /** Every record with a statepoint's shape is one, whatever its ID. */
    SM_INDEX_STATEPOINTS_BY_SHAPE = 1 << 0,
    /**
     * x86-64: step managed code that has no unwind data by its stack size. You vouch that it was
     * compiled with -no-x86-call-frame-opt.
     */
    SM_INDEX_TRUST_STACK_SIZES = 1 << 1,
    /** sm_index_sync() fails with SM_ERR_NO_MAP while the index has no map, before a scan would. */
    SM_INDEX_REQUIRE_MAP = 1 << 2,
    /** sm_index_sync() opens no file, so it finds only prebuilt indexes. You add each map. */
    SM_INDEX_NO_FILES = 1 << 3,
    /** As STACKMAP_DEBUG=verify: check each step against another unwinder, and what marks skip. */
    SM_INDEX_VERIFY = 1 << 4,
    /** As STACKMAP_DEBUG=trace: print each frame and its roots to standard error. */
    SM_INDEX_TRACE = 1 << 5,
    /**
     * Accept narrow roots and stack objects with no handler here: each scan that meets one has its
     * own, or fails.
     */
    SM_INDEX_HANDLERS_IN_SCANS = 1 << 6,
    /** Keep each root's position in its record, for sm_cursor_position(). */
    SM_INDEX_ROOT_POSITIONS = 1 << 7,
    /** A JIT will add the first map. Without this, a scan fails with SM_ERR_NO_MAP until then. */
    SM_INDEX_MAP_COMES_LATER = 1 << 8,
} sm_index_flag;

/** The loop that scans most frames. All give the same roots. */
typedef enum sm_kernel {
    SM_KERNEL_AUTO = 0,     /**< The best for this CPU; SM_KERNEL_STEPPER under valgrind. */
    SM_KERNEL_STEPPER = 1,  /**< One frame at a time. It reads no word that it does not need. */
    SM_KERNEL_PORTABLE = 2, /**< Plain C. */
    SM_KERNEL_AVX2 = 3,     /**< Needs BMI2 as well. */
} sm_kernel;

typedef enum sm_record_class {
    SM_RECORD_UNDECIDED = 0, /**< Go by the ID, and by SM_INDEX_STATEPOINTS_BY_SHAPE. */
    SM_RECORD_STATEPOINT = 1,
    SM_RECORD_OTHER = 2, /**< A stackmap or patchpoint, which gives no roots. */
} sm_record_class;

/**
 * Called for each record of a map, perhaps more than once, inside a sync or add. It must not use
 * the index, or fork. A prebuilt index has its records classified already.
 */
typedef sm_record_class sm_classify_fn(const sm_record *record, void *data);
/** Called for each foreign frame, by the scanning thread. False fails the scan. */
typedef bool sm_vet_fn(uintptr_t return_address, void *data);
/** Called once for each 32-bit base slot, which it may rewrite. @p data is the scan's. */
typedef void sm_visit_narrow_fn(uint32_t *slot, void *data);
/** Called once for each object in a frame. The map gives no size. @p data is the scan's. */
typedef void sm_visit_object_fn(void *object, void *data);

/** Zero is the default of every member but `size`. */
typedef struct sm_index_options {
    size_t size; /**< sizeof(sm_index_options) */
    uint32_t flags;
    sm_kernel kernel;
    sm_classify_fn *classify;
    sm_vet_fn *vet_foreign;
    void *data; /**< For the two above. */
    /** A map that needs one of these two is refused at registration if it is NULL. */
    sm_visit_narrow_fn *visit_narrow;
    sm_visit_object_fn *visit_object;
    /**
     * As STACKMAP_PROFILE, which it overrides: count the frames that scans see at each safepoint,
     * for this file. In it, %p is the process ID and %% is %. "" counts nothing. Copied.
     */
    const char *profile_path;
} sm_index_options;

/** Make an empty index. @p options may be NULL, and is copied. `*out` is NULL after a failure. */
SM_API sm_status sm_index_create(const sm_index_options *options, sm_index **out, sm_error *err);

/** Free the index and all its modules, and write its profile if it has one. NULL is allowed. */
SM_API void sm_index_destroy(sm_index *index);

/**
 * Make the index agree with the executable and shared objects that are loaded.
 *
 * Call it after dlopen and dlclose; with nothing changed it is cheap enough for every collection.
 * While a loaded module's map is refused, each sync fails with the cause, and the other modules are
 * indexed. A module whose file cannot be checked does not fail the sync: a frame in it fails the
 * scan.
 */
SM_API sm_status sm_index_sync(sm_index *index, sm_error *err);

typedef struct sm_function_name {
    uintptr_t address; /**< The function's start. */
    const char *name;
} sm_function_name;

/** Code for sm_index_add(). Each part is optional. */
typedef struct sm_code {
    size_t size;      /**< sizeof(sm_code) */
    const char *name; /**< For messages. Copied. */
    /** A relocated stack map section, or with `map_size` 0 one trusted blob. Not kept. */
    const void *map;
    size_t map_size;
    /**
     * The relocated .eh_frame, at the address it was relocated for. It must stay there until the
     * module is removed. Its functions that have no statepoint become foreign code. Without it,
     * unwind data is looked for among the loaded objects and what __register_frame was given.
     */
    const void *eh_frame;
    size_t eh_frame_size;
    /** Without `eh_frame`: an address in each function to know as foreign code. Not kept. */
    const uintptr_t *stubs;
    size_t stub_count;
    /** Of functions and globals, for sm_cursor_name() and debuggers, in any order. Copied. */
    const sm_function_name *names;
    size_t name_count;
    /**
     * The section `stackmap_text`, if the `stackmap` pass made one. Its functions are never taken
     * for foreign code.
     */
    const void *managed;
    size_t managed_size;
    /** The relocated section `stackmap_globals`, for sm_scan_globals(). Not kept. */
    const void *globals;
    size_t globals_size;
    /**
     * On Windows, in place of `eh_frame`: the RUNTIME_FUNCTION entries, in order of address, and
     * the base that they count from. Without them, unwind data is looked for among the loaded
     * images and what RtlAddFunctionTable was given.
     */
    const void *function_table;
    size_t function_count;
    uintptr_t image_base;
    /** Unwind data with neither `map` nor `managed` is refused, unless this says that all is C. */
    bool is_foreign;
} sm_code;

/**
 * Register code that the loader does not know, at a cost in proportion to that code alone.
 *
 * A failure leaves the index as it was, and `*out` NULL. @p out may be NULL for a module that stays
 * until the index goes.
 */
SM_API sm_status sm_index_add(sm_index *index, const sm_code *code, sm_module **out, sm_error *err);

/** sm_index_add() for a whole relocated section. Keeps no pointer into it. */
SM_API sm_status sm_index_add_section(sm_index *index, const void *start, size_t size,
                                      sm_module **out, sm_error *err);

/** sm_index_add() for one blob of unknown length, which must come from a trusted compiler. */
SM_API sm_status sm_index_add_blob(sm_index *index, const void *start, sm_module **out,
                                   sm_error *err);

/**
 * Forget an added module. NULL is allowed. No stack may still hold one of its frames, and its code
 * may be freed on return. Allocates nothing and waits for no scan, so a visitor may call it.
 */
SM_API void sm_index_remove(sm_index *index, sm_module *module);

/** The added module that has a function around this address, or NULL. Takes no lock. */
SM_API const sm_module *sm_index_module_at(sm_index *index, uintptr_t address);

/**
 * Write the profile now, as sm_index_destroy() and a normal exit do, though they cannot report a
 * failure. Scans may go on meanwhile. Does nothing if the index has no profile.
 */
SM_API sm_status sm_index_write_profile(sm_index *index, sm_error *err);

typedef struct sm_index_stats {
    size_t size;              /**< Set to sizeof(sm_index_stats) before the call. */
    size_t safepoints;        /**< 0 after a sync can mean that the linker dropped the maps. */
    size_t modules;           /**< Loaded and added, with or without a map. */
    size_t unchecked_modules; /**< Those in which a frame would fail a scan. */
    size_t layouts;           /**< Each module's distinct frame layouts, summed. */
    size_t bytes;             /**< Allocated for the index, with what is yet to be freed. */
    sm_kernel kernel;         /**< The one in use. */
} sm_index_stats;

/**
 * Takes the writers' lock, and time in proportion to the number of modules. With a wrong
 * `size` it leaves @p stats alone.
 */
SM_API void sm_index_get_stats(sm_index *index, sm_index_stats *stats);

/**
 * What is known of one statepoint. The pointers are valid while its module is in the index.
 *
 * A location's stack pointer is the frame's as the call started. The CFA is its caller's.
 * Constants are resolved, so no location is SM_LOCATION_CONSTANT_INDEX.
 */
typedef struct sm_safepoint {
    uint64_t id;
    uint32_t calling_convention;
    uint32_t flags; /**< As in sm_statepoint. */

    /** Each distinct slot or register that holds a base pointer. Vector lanes stand singly. */
    const sm_location *bases;
    /** Each one that holds a derived pointer, whose base is `bases[base_of_derived[i]]`. */
    const sm_location *derived;
    const uint32_t *base_of_derived;
    /** One of size 0 is the head of a chain of runs, which only a scan or sm_cursor_visit() reads.
     */
    const sm_location *objects;
    const sm_location *deopt;
    uint32_t base_count, derived_count, object_count, deopt_count;

    /** The CFA is the value of this DWARF register plus `cfa_offset`. */
    uint32_t cfa_register;
    int32_t cfa_offset;
    int32_t return_address_offset; /**< This frame's own is at the CFA plus this. */
    /** If not 0, take the stack pointer to be the CFA less this: a tail call may have moved it. */
    uint32_t sp_below_cfa;

    const void *internal;
} sm_safepoint;

/**
 * Find the statepoint whose call returns to exactly @p return_address, which must not be signed,
 * and may be a mark. Takes no lock and allocates nothing, so it is safe in a signal handler.
 *
 * Deopt values and a patchpoint's locations are read from a shared object's own map, unless it has
 * a prebuilt index. So no thread may be closing the object meanwhile, and once it is closed, such a
 * record is not found.
 */
SM_API bool sm_index_lookup(sm_index *index, uintptr_t return_address, sm_safepoint *safepoint);

typedef enum sm_register_fate {
    SM_REGISTER_LOST = 0,      /**< Not callee-saved, or the frame has no unwind data. */
    SM_REGISTER_UNTOUCHED = 1, /**< It holds the same in this frame as in its caller. */
    SM_REGISTER_SAVED = 2,     /**< The caller's value is at the CFA plus `*offset`. */
} sm_register_fate;

/** For a runtime's own walker: what the frame has done with its caller's DWARF register. */
SM_API sm_register_fate sm_safepoint_register(const sm_safepoint *safepoint, uint32_t reg,
                                              int32_t *offset);

/** A record at its place in the code. The pointers are valid while its module is in the index. */
typedef struct sm_site {
    uint64_t id;
    uintptr_t address; /**< For a patchpoint, the start of its patch area. */
    uintptr_t function;
    uint64_t stack_size;
    const sm_location *locations; /**< Constants resolved. For a statepoint, its deopt values. */
    const sm_live_out *live_outs;
    uint16_t location_count;
    uint16_t live_out_count;
    bool is_statepoint;
} sm_site;

/**
 * Find records by ID, in @p module or, if that is NULL, in all. Takes the writers' lock.
 *
 * Statepoints with the default ID are never found this way, nor by sm_index_sites_at().
 * @return How many there are. The first @p capacity of them are stored in @p sites.
 */
SM_API size_t sm_index_sites_with_id(sm_index *index, const sm_module *module, uint64_t id,
                                     sm_site *sites, size_t capacity);

/** Likewise by address, which several records can share. Takes no lock and allocates nothing. */
SM_API size_t sm_index_sites_at(sm_index *index, uintptr_t address, sm_site *sites,
                                size_t capacity);

SM_END_DECLS

#endif
