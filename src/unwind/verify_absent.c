/* Takes the place of verify.c in a build without libunwind. */
#include "unwind/verify.h"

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

void sm_verifier_forget_code(const sm_verifier *verifier)
{
    (void)verifier;
}

sm_status sm_verify_exit(const sm_verifier *verifier, const sm_registers *callee, bool is_loaded,
                         bool is_interrupted, const sm_exit *exit, const sm_registers *caller,
                         sm_error *err)
{
    (void)verifier, (void)callee, (void)is_loaded, (void)is_interrupted, (void)exit, (void)caller;
    return refuse(err);
}
