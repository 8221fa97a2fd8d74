/**
 * @file
 * libstackmap-inspect: what went wrong in a target, and whether a root is to blame.
 */
#ifndef STACKMAP_TRIAGE_H
#define STACKMAP_TRIAGE_H

#include <stackmap/snapshot.h>

SM_BEGIN_DECLS

typedef enum sm_verdict {
    SM_VERDICT_NONE = 0,           /**< No crash, and no stop that waits for managed code. */
    SM_VERDICT_STALE_ROOT = 1,     /**< The clues are the roots. */
    SM_VERDICT_NOT_A_ROOT = 2,     /**< The clues are registers and stack words. */
    SM_VERDICT_NEAR_GOOD_ROOT = 3, /**< The clues are roots whose own objects can be read. */
    SM_VERDICT_NULL_POINTER = 4,
    SM_VERDICT_STACK_OVERFLOW = 5,
    SM_VERDICT_NO_ADDRESS = 6,
    SM_VERDICT_NEVER_POLLS = 7, /**< The clues are the frames that a stop waits for. */
} sm_verdict;

typedef enum sm_clue_kind {
    SM_CLUE_FRAME = 1,
    SM_CLUE_ROOT = 2,
    SM_CLUE_REGISTER = 3,
    SM_CLUE_STACK_WORD = 4,
} sm_clue_kind;

/** A frame, or a place in one. What is not known is NULL or 0. */
typedef struct sm_clue {
    sm_clue_kind kind;
    int thread;   /**< Its ID; 0 in a fiber. */
    size_t fiber; /**< Its index plus one; 0 in a thread. */
    size_t frame; /**< How many a walk gives before it. */
    uint64_t pc, sp;
    const char *symbol;
    sm_source_line line; /**< For a root, that of the call across which it was live. */
    uint64_t value;
    uint64_t address; /**< 0 if the value is in register `reg`. */
    uint32_t reg;
} sm_clue;

typedef struct sm_triage {
    sm_verdict verdict;
    /** In plain words, or NULL with no verdict. Its wording may change. */
    const char *explanation;
    sm_fault fault;
    /** If there is a signal: the frame that got it, and the youngest from there on with a line. */
    sm_clue faulting_frame, source_frame;
    const sm_clue *clues; /**< At most 16. */
    size_t clue_count;
} sm_triage;

typedef struct sm_triage_thread {
    int id;
    sm_register_fn *get_register;
    void *thread;
    sm_fault fault;
} sm_triage_thread;

/**
 * Find the crash: a fault whose SA_SIGINFO handler is among a thread's youngest frames, or else a
 * thread's own fatal signal. Then look for its address in every thread and fiber. Later walks flag
 * the roots that are near it. `*out` is valid until the next call, or until the target goes.
 */
SM_API sm_status sm_target_triage(sm_target *target, const sm_triage_thread *threads, size_t count,
                                  const sm_triage **out, sm_error *err);

SM_END_DECLS

#endif
