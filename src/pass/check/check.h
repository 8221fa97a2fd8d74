/*
 * The front end's side of the contract. It is checked before the optimiser, so the answer is the
 * same at every -O level. The checks change nothing.
 */
#ifndef SM_PASS_CHECK_H
#define SM_PASS_CHECK_H

#include "pass/job.h"

namespace stackmap
{

void check(Job &job);

/* addresses.cc */
void check_addresses(Job &job);

/* locals.cc */
void check_locals(Job &job);

/* unions.cc */
void check_unions(Job &job);

/* variadic.cc */
void check_variadic_arguments(Job &job);

/* calls.cc */
void check_calls(Job &job, Function &function);

/* faults.cc. It takes unmanaged functions too. */
void check_for_llvm_faults(Job &job, Function &function);

} // namespace stackmap

#endif
