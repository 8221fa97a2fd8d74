/* Another process's modules, in an index of our own that the walker can use. */
#ifndef SM_TARGET_TARGET_H
#define SM_TARGET_TARGET_H

#include "inspect/file_module.h"
#include "names/names.h"
#include "target/page_cache.h"
#include "walk/walker.h"

#include <stackmap/triage.h>

#define SM_MOST_CLUES 16
#define SM_LONGEST_NAME 1024

/* A loaded object. */
typedef struct sm_target_file {
    char *path;   /* As the process knows it. */
    char *opened; /* Where we found it. */
    sm_bytes bytes;
    bool is_known_as_elf; /* By its header in the process. */
    bool is_copy;         /* `bytes` came from memory, and are for free(). */
    sm_object *object;
    uint64_t bias;
    uint64_t code_start, code_end;
    sm_error problem;

    sm_file_module unwind_data;
    sm_names *names;
    bool has_opened_names, lines_are_damaged;
} sm_target_file;

typedef struct sm_target_module {
    sm_object_module object;
    sm_target_file *file;
} sm_target_module;

/* NULL for added code. */
static inline sm_target_file *sm_target_file_of(const sm_range *range)
{
    return range && range->module->is_loaded ? ((const sm_target_module *)range->module)->file
                                             : NULL;
}

struct sm_target {
    const sm_arch *arch;
    sm_memory memory; /* The process's, or where that fails the read-only parts of its files. */
    sm_page_cache pages;
    bool has_failed_read;
    uint64_t failed_address;
    char *debug_dir;
    sm_index *index;
    uint32_t flags;
    uint64_t highest_address;

    SM_VECTOR(sm_target_file *) files;
    SM_VECTOR(sm_descriptor) descriptors; /* What an older version lacks is zero. */
    SM_VECTOR(sm_target_fiber) fibers;
    SM_VECTOR(sm_described_module) added_with_globals;
    SM_VECTOR(sm_unwind_entry *) copied_entries;
    size_t safepoint_count;
    SM_VECTOR(sm_error) problems;
    struct sm_guesser *guesser;
    sm_can_read_fn *can_read; /* May be NULL. */
    bool is_stopping;         /* Some world wants its threads to stop. */
    sm_triage triage;
    sm_clue clues[SM_MOST_CLUES];

    /* The current frame's. */
    SM_VECTOR(sm_target_value) values;
    sm_variables variables;
};

sm_status sm_target_note_problem(sm_target *target, const sm_error *problem, sm_error *err);

/*
 * Publishes a module whose ranges are set, or destroys it. If `problem` has a status, or the source
 * is refused, the module is published without a map, so that its frames fail.
 */
sm_status sm_target_install(sm_target *target, sm_module *module, sm_source *source,
                            sm_error *problem, sm_error *err);

/* files.c */
sm_status sm_target_open_files(sm_target *target, const sm_target_options *options, sm_error *err);
sm_status sm_target_install_file(sm_target *target, sm_target_file *file, sm_error *err);
void sm_target_file_close(sm_target_file *file);

/* Reads from a segment that the process cannot have written. */
bool sm_target_file_read(const sm_target_file *file, uint64_t address, void *out, size_t size);

/* descriptor.c */
sm_status sm_target_read_descriptor(sm_target *target, const sm_target_file *file, sm_error *err);
sm_status sm_target_list_fibers(sm_target *target, const sm_descriptor *descriptor, sm_error *err);

/* If `*address` is a mark, gives the return address that it stands for. */
void sm_target_see_through_mark(sm_target *target, uint64_t *address);

/* Goes through one of a descriptor's lists. Zero all but `next` at first. */
typedef struct sm_described_list {
    uint64_t next, landmark, count;
} sm_described_list;

/* Reads the item at `next`, and moves on. False if it is unreadable, or the list loops. */
bool sm_target_read_item(sm_target *target, sm_described_list *list, void *item, size_t size);

#define SM_DAMAGED_LIST(err, list, address, what)                                       \
    SM_FAIL(err, SM_ERR_MALFORMED, address,                                             \
            "the list of " list ": " what " at 0x%" PRIx64 " is unreadable or damaged", \
            (uint64_t)(address))

/* added_code.c */
sm_status sm_target_install_added(sm_target *target, const sm_descriptor *descriptor,
                                  sm_error *err);

/* The name that starts nearest below an address, or at it; or NULL. */
const char *sm_target_added_name(const sm_target *target, const sm_described_module *described,
                                 uint64_t address, uint64_t *start, char name[SM_LONGEST_NAME]);

/* walk.c. Each frame that a walk gives out lies in one of these. */
typedef struct sm_target_walk_state {
    sm_target_frame shown;
    sm_target *target;
    sm_walker walker;
    sm_walk_frame frame;
} sm_target_walk_state;

/*
 * For a managed frame that was interrupted between safepoints: describes it in `earlier` as it was
 * at its last call, if that call's return address is still there to say which it was. It fails
 * otherwise.
 */
sm_status sm_target_recall_last_call(const sm_target_walk_state *walk,
                                     sm_target_walk_state *earlier);

/* Its `names` stay NULL if they cannot be read, which is noted as a problem. */
sm_status sm_target_open_names(sm_target *target, sm_target_file *file, sm_error *err);

/* triage.c */
uint64_t sm_target_suspicions(sm_target *target, const sm_target_value *value);

/* values.c: fills the target's `values`, and marks the registers that the frame claims. */
sm_status sm_target_read_values(sm_target *target, sm_walker *walker, const sm_walk_frame *frame,
                                const sm_site_record *site, sm_error *err);

/* Likewise for any other frame, which has values only if it is a scope's. */
sm_status sm_target_read_scope(sm_target *target, sm_walker *walker, const sm_walk_frame *frame,
                               sm_error *err);

/* stubs.c */
typedef enum sm_stub_step {
    SM_NO_STUB,
    SM_LIKELY_STUB,
    SM_KNOWN_STUB,
} sm_stub_step;

/* `range`, which may be NULL, holds the pc. Fills the frame's exit, or ends the stack. */
sm_stub_step sm_step_stub(sm_target *target, const sm_walker *walker, const sm_range *range,
                          sm_walk_frame *frame);
bool sm_target_follows_call(sm_target *target, uint64_t address);

/* guess.c: libunwind's step of a frame that ours cannot make. Fills the frame's exit. */
bool sm_guess_step(sm_target *target, const sm_walker *walker, sm_walk_frame *frame);
void sm_guesser_destroy(struct sm_guesser *guesser);

/* For one of ELF. */
sm_cpu sm_cpu_of_arch(const sm_arch *arch);

#endif
