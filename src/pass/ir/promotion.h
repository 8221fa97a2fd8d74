/*
 * LLVM would split an alloca as it pleases, and could keep a slot's bits in an integer. So an
 * alloca with slots is either promoted here, with its GC pointers' type, or it stays pinned.
 */
#ifndef SM_PASS_PROMOTION_H
#define SM_PASS_PROMOTION_H

#include "pass/ir/ir.h"

#include <llvm/IR/PassManager.h>

namespace stackmap
{

/* Before the checks, which must still find whatever is wrong with an alloca. */
void promote_written_locals(Function &function, FunctionAnalysisManager &analyses);

/* After them, once inlining has shown all that is done with an alloca. */
bool promote_checked_locals(Function &function, FunctionAnalysisManager &analyses);

} // namespace stackmap

#endif
