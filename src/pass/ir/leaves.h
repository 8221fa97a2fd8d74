/* Which calls are leaves. The answer is written on each call, so inlining carries it along. */
#ifndef SM_PASS_LEAVES_H
#define SM_PASS_LEAVES_H

#include "pass/ir/ir.h"

#include <llvm/IR/PassManager.h>

namespace stackmap
{

/* On a declaration with a name from libc and GC pointers in its type. It may be either. */
constexpr StringLiteral MAYBE_LIBC = "stackmap-maybe-libc";

/* LLVM knows libc's functions by name. This tells it of those that are not what they seem. */
void disown_libc_names(Module &module, FunctionAnalysisManager &analyses);

bool is_from_libc(Function &callee, Function &caller, FunctionAnalysisManager &analyses);

/* Marks calls of libc and of declared leaves, and every call that a leaf makes. */
void mark_leaves(Function &function, FunctionAnalysisManager &analyses);

/* Marks calls of those functions that can reach no safepoint. */
void infer_leaves(ArrayRef<Function *> functions);

} // namespace stackmap

#endif
