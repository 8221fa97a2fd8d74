/* Verify mode: libunwind takes each step too, as an independent second opinion. */
#ifndef SM_WALK_VERIFY_H
#define SM_WALK_VERIFY_H

#include "walk/walker.h"

typedef struct sm_verifier sm_verifier;

sm_status sm_verifier_create(sm_verifier **out, sm_error *err);
void sm_verifier_destroy(sm_verifier *verifier);

/* Checks that `frame`, where `callee` stood, leads to `caller`. Skips what libunwind cannot see. */
sm_status sm_verify_step(const sm_verifier *verifier, const sm_walker *callee,
                         const sm_walk_frame *frame, const sm_registers *caller, sm_error *err);

#endif
