/*
 * LLVM keeps a `swifterror` variable in a register that no record can list. So an error of GC type
 * lives in an ordinary local, and is in that register only at a call or a return.
 */
#include "pass/prepare/prepare.h"

namespace stackmap
{

static bool holds_gc_error(const Value &variable)
{
    const auto *alloca = dyn_cast<AllocaInst>(&variable);
    return variable.isSwiftError() &&
           ((alloca && is_gc_pointer(alloca->getAllocatedType())) ||
            any_of(variable.users(), [](const User *user) {
                return isa<LoadInst, StoreInst>(user) &&
                       is_gc_pointer((isa<LoadInst>(user) ? user : user->getOperand(0))->getType());
            }));
}

static void give_local(Function &function, Value &variable)
{
    PointerType *plain = PointerType::get(function.getContext(), 0);
    PointerType *gc = PointerType::get(function.getContext(), GC_ADDRESS_SPACE);
    AllocaInst *local = add_alloca(function, gc);
    variable.replaceUsesWithIf(
        local, [](const Use &use) { return isa<LoadInst, StoreInst>(use.getUser()); });
    auto copy = [](Instruction *place, Value *from, Type *from_type, Value *to, Type *to_type) {
        IRBuilder<> builder(place);
        builder.CreateStore(
            builder.CreateAddrSpaceCast(builder.CreateLoad(from_type, from), to_type), to);
    };
    for (User *user : to_vector(variable.users())) {
        auto *call = cast<CallBase>(user);
        copy(call, local, gc, &variable, plain);
        if (auto *invoke = dyn_cast<InvokeInst>(call))
            give_own_normal_block(*invoke);
        if (!is_jump(*call))
            copy(place_after(*call), &variable, plain, local, gc);
    }
    if (auto *alloca = dyn_cast<AllocaInst>(&variable))
        return alloca->setAllocatedType(plain);
    copy(start_of(function), &variable, plain, local, gc);
    for (ReturnInst *exit : find_all<ReturnInst>(function)) {
        if (!exit->getParent()->getTerminatingMustTailCall())
            copy(exit, local, gc, &variable, plain);
    }
}

void give_errors_a_local(Function &function)
{
    SmallVector<Value *> variables(make_pointer_range(function.args()));
    append_range(variables, find_all<AllocaInst>(function));
    for (Value *variable : variables) {
        if (holds_gc_error(*variable))
            give_local(function, *variable);
    }
}

} // namespace stackmap
