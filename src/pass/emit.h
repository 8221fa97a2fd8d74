/* Sees to it that the linked file has the map, and shows which of its code is managed. */
#ifndef SM_PASS_EMIT_H
#define SM_PASS_EMIT_H

#include "pass/job.h"

namespace stackmap
{

constexpr StringLiteral MAP_SECTION = ".llvm_stackmaps";

void emit(Job &job);

/* For every object that this process writes from now on. */
void make_maps_writable();

} // namespace stackmap

#endif
