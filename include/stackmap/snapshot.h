/**
 * @file
 * libstackmap-inspect: a stopped process or a core file, with all that a target needs of it.
 *
 * One thread at a time may use a snapshot, and it must outlive the targets made from it.
 * `*out` is NULL after a failure.
 */
#ifndef STACKMAP_SNAPSHOT_H
#define STACKMAP_SNAPSHOT_H

#include <stackmap/target.h>

SM_BEGIN_DECLS

typedef struct sm_snapshot sm_snapshot;

/**
 * Stop every thread of a process with ptrace. The thread that calls this must also close it.
 *
 * The threads go on as they were after a failure, at the close, or when the calling thread dies.
 * One that does not stop within two seconds has no registers, and is let go only by that death.
 */
SM_API sm_status sm_snapshot_attach(int pid, sm_snapshot **out, sm_error *err);

/**
 * Read a core that Linux, gdb or qemu wrote. The bytes must outlive the snapshot, and may be cut
 * short. @p executable is opened in place of the program that the core names, and may be NULL.
 */
SM_API sm_status sm_snapshot_open_core(const void *bytes, size_t size, const char *executable,
                                       sm_snapshot **out, sm_error *err);

/** NULL is allowed. */
SM_API void sm_snapshot_close(sm_snapshot *snapshot);

/**
 * Fill the members of @p options from `read` to `cpu`, `sysroot` if that is NULL, and `can_read` if
 * its `size` has room for that.
 */
SM_API void sm_snapshot_describe(sm_snapshot *snapshot, sm_target_options *options);

typedef struct sm_fault {
    int signal; /**< Linux's number, or 0. */
    bool has_address;
    uint64_t address; /**< That the process could not access. */
} sm_fault;

typedef struct sm_snapshot_thread {
    int id;
    const char *name; /**< NULL in a core. */
    /** The two arguments of sm_target_walk(). */
    sm_register_fn *get_register;
    void *thread;
    sm_fault fault; /**< The signal that it was getting. */
} sm_snapshot_thread;

/** NULL past the last. Valid until the snapshot is closed. */
SM_API const sm_snapshot_thread *sm_snapshot_get_thread(const sm_snapshot *snapshot, size_t index);

SM_END_DECLS

#endif
