/* Bits of GC type that the program never means to use, and that must not become roots of rubbish.
 */
#ifndef SM_PASS_UNDEFINED_H
#define SM_PASS_UNDEFINED_H

#include "pass/ir/ir.h"

namespace stackmap
{

/* LLVM may make an undefined pointer or lane anything, such as what a register held. */
void null_undefined_pointers(Function &function);

/* The vectoriser may load a struct's numbers along with its pointers, and pick the lanes later. */
void null_unused_lanes(Function &function);

} // namespace stackmap

#endif
