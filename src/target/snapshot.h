/* What a stopped process and a core have in common. */
#ifndef SM_TARGET_SNAPSHOT_H
#define SM_TARGET_SNAPSHOT_H

#include "arch/arch.h"
#include "base/error.h"
#include "base/intervals.h"
#include "base/memory.h"

#include <stackmap/snapshot.h>

typedef struct sm_thread {
    sm_snapshot_thread shown;
    char name[32];
    uint64_t pc;
    bool has_pc;
    bool is_known[SM_DWARF_REGISTERS];
    uint64_t values[SM_DWARF_REGISTERS];

    bool is_stopped; /* By us. */
    int pending_signal;
} sm_thread;

struct sm_snapshot {
    const sm_arch *arch;
    sm_memory memory;
    SM_VECTOR(sm_thread) threads;
    SM_VECTOR(sm_mapping) mappings; /* It owns their strings. */
    sm_intervals readable;          /* By the process itself. */
    char *root;
    void (*release)(sm_snapshot *snapshot);

    int memory_fd; /* A process's. */

    sm_bytes core;
    sm_intervals segments; /* Each value is the offset in `core`. */
};

/* Calls `fill` on a new snapshot, and closes it if that fails. */
sm_status sm_snapshot_create(sm_status (*fill)(sm_snapshot *snapshot, const void *data,
                                               sm_error *err),
                             const void *data, sm_snapshot **out, sm_error *err);

/* Copies the mapping's strings. */
sm_status sm_snapshot_add_mapping(sm_snapshot *snapshot, sm_mapping mapping, sm_error *err);

/* `set` is the kernel's general registers. False if it is too short to be this CPU's. */
bool sm_thread_take_registers(sm_thread *thread, const sm_arch *arch, sm_bytes set);

/* `set` is the kernel's floating-point registers. */
void sm_thread_take_vectors(sm_thread *thread, const sm_arch *arch, sm_bytes set);

/* link_map.c: the mappings of a core that lists none, from the dynamic loader's own list. */
sm_status sm_snapshot_follow_link_map(sm_snapshot *snapshot, const char *executable, uint64_t entry,
                                      sm_error *err);

#endif
