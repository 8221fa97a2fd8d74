#include "pass/ir/placeholders.h"
#include "pass/lower/lower.h"
#include "pass/relax/relax.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace stackmap
{

/* Without weights, the code generator lays the slow path out in line. */
static void weigh_slow_path(Function &poll)
{
    constexpr unsigned FAST_PATHS_TO_ONE_SLOW = 1 << 20;
    auto *test = dyn_cast<BranchInst>(poll.front().getTerminator());
    if (!test || !test->isConditional() || test->hasMetadata(LLVMContext::MD_prof))
        return;
    auto weight = [&](unsigned way) {
        return any_of(*test->getSuccessor(way), is_safepoint) ? 1 : FAST_PATHS_TO_ONE_SLOW;
    };
    test->setMetadata(LLVMContext::MD_prof,
                      MDBuilder(poll.getContext()).createBranchWeights(weight(0), weight(1)));
}

/* A poll that is only declared stays a call. */
void inline_polls(Job &job)
{
    SmallSetVector<Function *, 4> inlined;
    FunctionSet polling_at_once = find_polling_at_once(job.managed_functions());
    for (Function *function : job.managed_functions()) {
        drop_needless_polls(*function, polling_at_once);
        SmallVector<CallInst *> calls = find_all<CallInst>(*function, is_poll);
        if (!calls.empty())
            gather_allocas(*function);
        for (CallInst *call : reverse(calls)) {
            Function *poll = known_callee(*call);
            if (poll && inlined.insert(poll))
                weigh_slow_path(*poll);
            call->setTailCall(false);
            InlineFunctionInfo result;
            if (poll)
                InlineFunction(*call, result);
        }
    }
    for (Function *poll : inlined) {
        if (poll->use_empty() && poll->hasLocalLinkage())
            job.erase(*poll);
    }
}

} // namespace stackmap
