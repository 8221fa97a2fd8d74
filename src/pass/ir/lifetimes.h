/* Where allocas are alive, by their lifetime markers. LLVM's own answers for one at a time. */
#ifndef SM_PASS_LIFETIMES_H
#define SM_PASS_LIFETIMES_H

#include "pass/ir/ir.h"

#include <llvm/ADT/BitVector.h>

namespace stackmap
{

/* A bit for each alloca. One that is alive on some paths only is in both sets. */
struct Lifetimes {
    BitVector may_live, may_be_dead;
};

/* Visits each instruction that can be reached, other than a marker, with what holds there. */
void trace_lifetimes(Function &function, ArrayRef<AllocaInst *> allocas,
                     function_ref<void(Instruction &, const Lifetimes &)> visit);

} // namespace stackmap

#endif
