/*
 * An `alwaysinline` function is a macro at every -O level. It is expanded before the checks, so it
 * may take and return what no real call may, such as an interior pointer.
 */
#include "pass/ir/placeholders.h"
#include "pass/prepare/prepare.h"

#include <llvm/Analysis/InlineCost.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{

static Function *macro_called_by(const CallBase &call)
{
    Function *callee = call.getCalledFunction();
    return callee && !callee->isDeclaration() && progress_of(*callee) == Progress::NEW &&
                   call.hasFnAttr(Attribute::AlwaysInline) && !call.isNoInline() &&
                   (is_managed(*callee) || is_managed(*call.getFunction())) &&
                   !callee->isPresplitCoroutine() && isInlineViable(*callee).isSuccess()
               ? callee
               : nullptr;
}

static void erase_call(CallBase &call)
{
    auto *invoke = dyn_cast<InvokeInst>(&call);
    (invoke ? changeToCall(invoke) : &call)->eraseFromParent();
}

/* `within` has the functions that the call came out of, so that a recursion ends. */
static void expand_macro(CallBase &call, SmallVectorImpl<Function *> &within)
{
    Function *macro = macro_called_by(call);
    InlineFunctionInfo result;
    if (!macro || is_contained(within, macro) || !InlineFunction(call, result, true).isSuccess())
        return;
    within.push_back(macro);
    SmallVector<WeakVH> calls(result.InlinedCallSites.begin(), result.InlinedCallSites.end());
    for (Value *inner : calls) {
        /* Its caller has such a poll if it needs one, and this would come between its arguments. */
        if (inner && cast<CallBase>(inner)->hasFnAttr(AT_ENTRY))
            erase_call(*cast<CallBase>(inner));
        else if (inner)
            expand_macro(*cast<CallBase>(inner), within);
    }
    within.pop_back();
}

static bool is_spent_macro(Function &function)
{
    function.removeDeadConstantUsers();
    return function.hasFnAttribute(Attribute::AlwaysInline) && function.isDiscardableIfUnused() &&
           function.use_empty() &&
           (!function.hasComdat() || function.getComdat()->getUsers().size() == 1);
}

/* From the last call on, since inlining moves all that follows the call to a new block. */
void inline_macros(Job &job)
{
    for (Function *function : job.functions) {
        SmallVector<Function *> within = {function};
        SmallVector<CallBase *> calls = find_all<CallBase>(*function);
        for (CallBase *call : reverse(calls))
            expand_macro(*call, within);
    }
    for (Function *function : SmallVector<Function *>(job.functions)) {
        if (is_spent_macro(*function))
            job.erase(*function);
    }
}

} // namespace stackmap
