/* Verify mode: libunwind, or Windows itself, leaves each frame too, as a second opinion. */
#ifndef SM_UNWIND_VERIFY_H
#define SM_UNWIND_VERIFY_H

#include "unwind/unwind.h"

typedef struct sm_verifier sm_verifier;

sm_status sm_verifier_create(sm_verifier **out, sm_error *err);
void sm_verifier_destroy(sm_verifier *verifier);

/* libunwind caches rules by address, and another library may come where a closed one was. */
void sm_verifier_forget_code(const sm_verifier *verifier);

/*
 * Checks that `exit`, taken from `callee`, leads to `caller`. It skips what the other unwinder
 * cannot see. `is_loaded` says that the callee's code is a loaded object's.
 */
sm_status sm_verify_exit(const sm_verifier *verifier, const sm_registers *callee, bool is_loaded,
                         bool is_interrupted, const sm_exit *exit, const sm_registers *caller,
                         sm_error *err);

static inline sm_status sm_verify_place(const char *unwinder, const char *what, uint64_t ours,
                                        uint64_t theirs, sm_error *err)
{
    if (ours == theirs)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_VERIFY, 0,
                   "verify: libstackmap has the caller's %s at 0x%" PRIx64 ", and %s at 0x%" PRIx64,
                   what, ours, unwinder, theirs);
}

#endif
