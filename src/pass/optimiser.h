/* What holds only while LLVM's optimiser runs, and must be undone before code is generated. */
#ifndef SM_PASS_OPTIMISER_H
#define SM_PASS_OPTIMISER_H

#include "pass/job.h"

namespace stackmap
{

/* An optimiser would take the uses of a GC pointer past its relocation. */
void shield_finished_functions(Module &module);

void begin_optimising(Job &job);
void pause_optimising(Job &job); /* Until a link, which begins again. */
void end_optimising(Job &job);

} // namespace stackmap

#endif
