/* LLVM takes a thread-local's address for a constant, but a fiber may resume on another thread. */
#include "pass/ir/placeholders.h"
#include "pass/protect/protect.h"

namespace stackmap
{

static Value *with_thread_locals_hidden(Value *value, Instruction *place)
{
    IRBuilder<> builder(place);
    if (auto *variable = dyn_cast<GlobalValue>(value); variable && variable->isThreadLocal())
        return hide_thread_local(builder, *variable);
    auto *expression = dyn_cast<ConstantExpr>(value);
    if (!expression || !expression->isThreadDependent())
        return value;
    Instruction *step = builder.Insert(expression->getAsInstruction());
    for (Use &operand : step->operands())
        operand = with_thread_locals_hidden(operand, step);
    return step;
}

/* Unmanaged functions need this too, as they may be inlined into managed ones. */
void hide_thread_locals(Function &function)
{
    for (Instruction *user : find_all<Instruction>(function)) {
        auto *call = dyn_cast<CallBase>(user);
        if (call && call->getIntrinsicID() == Intrinsic::threadlocal_address) {
            replace_instruction(*call, with_thread_locals_hidden(call->getArgOperand(0), call));
        } else if (!call || !call->isInlineAsm()) {
            for (Use &operand : user->operands()) {
                if (isa<GlobalValue, ConstantExpr>(operand))
                    replace_use(operand, with_thread_locals_hidden(operand, place_of(operand)));
            }
        }
    }
}

} // namespace stackmap
