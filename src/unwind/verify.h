/* Verify mode: libunwind leaves each frame too, as an independent second opinion. */
#ifndef SM_UNWIND_VERIFY_H
#define SM_UNWIND_VERIFY_H

#include "unwind/unwind.h"

typedef struct sm_verifier sm_verifier;

sm_status sm_verifier_create(sm_verifier **out, sm_error *err);
void sm_verifier_destroy(sm_verifier *verifier);

/* Checks that `exit`, taken from `callee`, leads to `caller`. Skips what libunwind cannot see. */
sm_status sm_verify_exit(const sm_verifier *verifier, const sm_registers *callee,
                         bool is_interrupted, const sm_exit *exit, const sm_registers *caller,
                         sm_error *err);

#endif
