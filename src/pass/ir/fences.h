/*
 * LLVM may load a union's payload before it tests the tag, and choose between the results after a
 * safepoint. A number would then be a root. So a fence follows the load, and says where its result
 * begins to be a GC pointer.
 */
#ifndef SM_PASS_FENCES_H
#define SM_PASS_FENCES_H

#include "pass/ir/liveness.h"

namespace stackmap
{

/* Whether it is a GC pointer even if LLVM moves it above a test, as a slot's load is. */
bool always_loads_gc_pointer(const LoadInst &load);

/* Whether nothing that LLVM may do can keep the result until the next safepoint. */
bool is_used_up_at_once(const Value &pointer, const Liveness &liveness);

void add_fence(LoadInst &load);
void add_fence(Use &use);

} // namespace stackmap

#endif
