/* The code generator too would keep the thread's pointer across a call. */
#include "pass/ir/placeholders.h"
#include "pass/lower/lower.h"

#include <llvm/IR/InlineAsm.h>

namespace stackmap
{

static bool is_in_static_block(const GlobalValue &variable)
{
    return variable.getThreadLocalMode() >= GlobalValue::InitialExecTLSModel ||
           variable.getParent()->getPIELevel() != PIELevel::Default;
}

static Value *find_by_assembly(IRBuilder<> &builder, GlobalValue &variable, const Target &target)
{
    auto *type = FunctionType::get(variable.getType(), variable.getType(), false);
    return builder.CreateCall(
        InlineAsm::get(type, target.thread_local_address, target.thread_local_constraints, true),
        &variable);
}

/* A variable that may be in a shared object takes a call to find in any case. */
static Value *find_by_call(IRBuilder<> &builder, GlobalValue &variable)
{
    Function &caller = *builder.GetInsertBlock()->getParent();
    std::string name = "stackmap.address_of." + variable.getName().str();
    Function *finder = variable.hasName() ? caller.getParent()->getFunction(name) : nullptr;
    if (!finder || finder->isDeclaration()) {
        finder = add_helper(caller, FunctionType::get(variable.getType(), false), name);
        finder->addFnAttr(LEAF);
        IRBuilder<> inside(&finder->getEntryBlock());
        inside.CreateRet(inside.CreateThreadLocalAddress(&variable));
    }
    return builder.CreateCall(finder);
}

void lower_thread_locals(Job &job, Function &function)
{
    SmallVector<CallInst *> uses = find_all<CallInst>(
        function, [](const CallInst &call) { return hidden_thread_local(&call); });
    if (uses.empty())
        return;
    Liveness liveness(function);
    for (CallInst *use : uses) {
        GlobalValue &variable = *hidden_thread_local(use);
        IRBuilder<> builder(use);
        if (!variable.isThreadLocal())
            replace_instruction(*use, &variable);
        else if (!is_managed(function) || !liveness.follows_safepoint(*use))
            replace_instruction(*use, builder.CreateThreadLocalAddress(&variable));
        else if (is_in_static_block(variable) && !job.settings.is_for_jit &&
                 !job.target.thread_local_address.empty())
            replace_instruction(*use, find_by_assembly(builder, variable, job.target));
        else
            replace_instruction(*use, find_by_call(builder, variable));
    }
}

} // namespace stackmap
