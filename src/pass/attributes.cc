/* The attributes that a front end would otherwise have to remember. */
#include "pass/steps.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace stackmap
{

/* Inlined, a managed function would make its C caller a managed one. */
void forbid_inlining_managed_code(Function &unmanaged)
{
    for (Instruction &instruction : instructions(unmanaged)) {
        auto *call = dyn_cast<CallBase>(&instruction);
        if (call && call->getCalledFunction() && call->getCalledFunction()->hasGC() &&
            !call->hasFnAttr(Attribute::AlwaysInline))
            call->setIsNoInline();
    }
}

/* These reach a comparison, an exit or fork handler, or C++'s handler for want of memory. */
static bool can_call_back(const Function &callee)
{
    StringRef name = callee.getName();
    return callee.hasGC() || name == "qsort" || name == "bsearch" || name == "exit" ||
           name == "fork" || name.substr(0, 4) == "_Znw" || name.substr(0, 4) == "_Zna";
}

/* LLVM emits no record for a call of a function that it knows by name. */
void mark_callbacks(Function &function)
{
    static const TargetLibraryInfoImpl known(Triple("x86_64-linux-gnu"));
    for (Instruction &instruction : instructions(function)) {
        auto *call = dyn_cast<CallBase>(&instruction);
        Function *callee = call ? call->getCalledFunction() : nullptr;
        LibFunc number;
        if (callee && can_call_back(*callee) &&
            TargetLibraryInfo(known).getLibFunc(*callee, number)) {
            call->removeFnAttr(Attribute::Builtin);
            call->addFnAttr(Attribute::NoBuiltin);
        }
    }
}

static bool is_scalable(const Value *value)
{
    return isa<ScalableVectorType>(value->getType());
}

/* A callee's tail call can move sp, and LLVM's offsets from sp leave out SVE objects. */
static bool needs_frame_pointer(const Instruction &instruction)
{
    if (const auto *call = dyn_cast<CallBase>(&instruction))
        return (pops_arguments(call->getCallingConv()) && !is_guaranteed_tail_call(*call)) ||
               is_scalable(call) || any_of(call->args(), is_scalable);
    if (const auto *alloca = dyn_cast<AllocaInst>(&instruction))
        return isa<ScalableVectorType>(alloca->getAllocatedType());
    return is_scalable(&instruction);
}

/* The optimiser gives all returns one block, and a tail call is only one if its return follows. */
static void rejoin_tail_calls(Function &function)
{
    for (BasicBlock &block : function) {
        auto *call = dyn_cast_or_null<CallInst>(block.getTerminator()->getPrevNode());
        BasicBlock *next = block.getSingleSuccessor();
        if (!call || !call->isTailCall() || call->getCallingConv() != function.getCallingConv() ||
            !next || !isa<BranchInst>(block.getTerminator()))
            continue;
        auto *exit = dyn_cast<ReturnInst>(&*next->getFirstNonPHIOrDbg());
        if (exit && (!exit->getReturnValue() ||
                     exit->getReturnValue()->DoPHITranslation(next, &block) == call))
            FoldReturnIntoUncondBranch(exit, next, &block);
    }
}

void give_unwind_data(Function &function)
{
    if (!function.hasUWTable())
        function.setUWTableKind(UWTableKind::Default);
}

void set_attributes(Function &function)
{
    if (pops_arguments(function.getCallingConv()))
        rejoin_tail_calls(function);
    function.addFnAttr("nooutline");
    mark_callbacks(function);
    for (Instruction &instruction : instructions(function)) {
        if (needs_frame_pointer(instruction))
            function.addFnAttr("frame-pointer", "all");
        /* Neither can be a statepoint. After a tail call there is no frame left to describe. */
        auto *call = dyn_cast<CallBase>(&instruction);
        if (call && (call->isInlineAsm() || is_guaranteed_tail_call(*call)))
            call->addFnAttr(Attribute::get(function.getContext(), LEAF));
    }
}

} // namespace stackmap
