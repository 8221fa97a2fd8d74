/*
 * Besides casts, three things turn out to depend on where an object or a thread is. Protecting
 * hides them from the optimiser too.
 */
#ifndef SM_PASS_PROTECT_H
#define SM_PASS_PROTECT_H

#include "pass/job.h"

#include <llvm/ADT/DenseSet.h>

namespace stackmap
{

void protect(Job &job);

/* comparisons.cc */
void hide_comparisons(Function &function, const DenseSet<const Value *> &without_base);

/* thread_locals.cc */
void hide_thread_locals(Function &function);

} // namespace stackmap

#endif
