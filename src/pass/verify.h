#ifndef SM_PASS_VERIFY_H
#define SM_PASS_VERIFY_H

#include "pass/job.h"

namespace stackmap
{

/* Refuses what the other stages should never leave. It changes nothing. */
void verify(Job &job);

} // namespace stackmap

#endif
