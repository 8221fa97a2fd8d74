/* Takes the place of verify.c in a build without libunwind. */
#include "walk/verify.h"

static sm_status refuse(sm_error *err)
{
    return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                   "verify mode needs libunwind, and libstackmap was built without it");
}

sm_status sm_verifier_create(sm_verifier **out, sm_error *err)
{
    *out = NULL;
    return refuse(err);
}

void sm_verifier_destroy(sm_verifier *verifier)
{
    (void)verifier;
}

sm_status sm_verify_step(const sm_verifier *verifier, const sm_walker *callee,
                         const sm_walk_frame *frame, const sm_registers *caller, sm_error *err)
{
    (void)verifier, (void)callee, (void)frame, (void)caller;
    return refuse(err);
}
