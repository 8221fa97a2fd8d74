/*
 * Relaxing wins back speed that the placeholders cost. It runs among the optimiser's own passes,
 * and need never run at all: each step leaves IR that is as safe as what it found.
 *
 * Each returns whether it changed the function.
 */
#ifndef SM_PASS_RELAX_H
#define SM_PASS_RELAX_H

#include "pass/ir/ir.h"

#include <llvm/IR/PassManager.h>

namespace stackmap
{

/* conversions.cc */
bool fold_conversions(Function &function, FunctionAnalysisManager &analyses);

/* polls.cc */
/* Until the optimiser is done a callee may yet be inlined, so the set must be empty. */
void drop_needless_polls(Function &function, const FunctionSet &polling_at_once);
FunctionSet find_polling_at_once(ArrayRef<Function *> functions);
bool thin_out_polls(Function &function, FunctionAnalysisManager &analyses);

/* loops.cc */
bool keep_bits_as_integers(Function &function, FunctionAnalysisManager &analyses);

} // namespace stackmap

#endif
