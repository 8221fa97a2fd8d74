#ifndef SM_PASS_RUN_H
#define SM_PASS_RUN_H

#include "pass/ir/ir.h"

#include <llvm/Support/Error.h>
#include <llvm/Target/TargetMachine.h>

namespace stackmap
{

/* Runs `passes`, which may be empty, between the first stages and the last. */
Error run_pass_for_jit(Module &module, TargetMachine *machine, StringRef passes);

} // namespace stackmap

#endif
