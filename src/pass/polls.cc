/*
 * A module asks for polls by having `gc.safepoint_poll`. LLVM's own pass for this is missing from
 * release 16's pipelines, and crashes if the optimiser has deleted that function.
 */
#include "pass/steps.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace stackmap
{

constexpr StringLiteral POLL = "gc.safepoint_poll";

/* ORC's lazy layer renames a local function, so that the module's other parts can call it. */
Function *find_poll(Module &module)
{
    for (Function &function : module) {
        StringRef name = function.getName();
        if (name.consume_front("__orc_lcl."))
            name = name.rsplit('.').first;
        if (name == POLL)
            return &function;
    }
    return nullptr;
}

void keep_poll(Module &module)
{
    if (Function *poll = find_poll(module))
        appendToCompilerUsed(module, poll);
}

/* Code can run on for ever only in a loop, or by calls that may recur. */
static SmallSetVector<Instruction *, 8> places_to_poll(const Managed &managed)
{
    SmallSetVector<Instruction *, 8> places;
    Function &function = managed.function;
    if (any_of(instructions(function), [&](Instruction &instruction) {
            auto *call = dyn_cast<CallBase>(&instruction);
            return managed.is_safepoint(instruction) || (call && is_guaranteed_tail_call(*call));
        }))
        places.insert(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());

    SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> back_edges;
    FindFunctionBackedges(function, back_edges);
    for (auto [from, head] : back_edges)
        places.insert(const_cast<Instruction *>(&*head->getFirstInsertionPt()));
    return places;
}

/* Inlining splits the entry block, and an alloca in any other block is a dynamic one. */
static void gather_allocas(BasicBlock &entry)
{
    Instruction *first_other = &*entry.getFirstNonPHIOrDbgOrAlloca();
    for (Instruction &instruction :
         make_early_inc_range(make_range(first_other->getIterator(), entry.end()))) {
        auto *alloca = dyn_cast<AllocaInst>(&instruction);
        if (alloca && alloca->isStaticAlloca())
            alloca->moveBefore(entry, first_other->getIterator());
    }
}

void insert_polls(const Managed &managed, Function *poll)
{
    Function &function = managed.function;
    if (!poll || poll == &function || function.hasFnAttribute(LEAF))
        return;
    if (poll->arg_size()) {
        managed.complain(function.front().front(), POLL + " must take no arguments");
        return;
    }
    gather_allocas(function.getEntryBlock());
    for (Instruction *place : places_to_poll(managed)) {
        CallInst *call = IRBuilder<>(place).CreateCall(poll);
        call->setCallingConv(poll->getCallingConv());
        if (DISubprogram *scope = function.getSubprogram(); scope && !call->getDebugLoc())
            call->setDebugLoc(DILocation::get(function.getContext(), scope->getLine(), 0, scope));
        InlineFunctionInfo info;
        InlineFunction(*call, info);
    }
}

} // namespace stackmap
