/*
 * An *interior* pointer points into an object, past its start. Its own function keeps it right, by
 * its base. Anything else would take it for an object.
 */
#ifndef SM_PASS_INTERIOR_H
#define SM_PASS_INTERIOR_H

#include "pass/job.h"

#include <llvm/ADT/DenseSet.h>

namespace stackmap
{

struct InteriorPointers {
    /* Each use that gives one to memory, to a caller, or to a callee that may keep it. */
    SmallVector<const Use *> escapes;

    /* Each that a conversion or libc makes, and that is live across this safepoint. */
    SmallVector<std::pair<const Instruction *, const CallBase *>> crossings;

    /* Those whose function does not know their base. None is live across a safepoint. */
    DenseSet<const Value *> without_base;
};

InteriorPointers find_interior_pointers(Job &job);

/* Whether an operation's result can still be the address that this operand is. */
bool keeps_address(const Use &operand);

} // namespace stackmap

#endif
