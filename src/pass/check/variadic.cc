/* A variadic argument is no root, so one of GC type must be read before any safepoint. */
#include "pass/check/check.h"
#include "pass/ir/placeholders.h"
#include "pass/ir/slots.h"

#include <llvm/Analysis/ValueTracking.h>

namespace stackmap
{

static bool is_variadic_list(const Value *address)
{
    const Value *list = getUnderlyingObject(address);
    auto is_start = [](const User *user) { return isa<VAStartInst>(user); };
    return isa<AllocaInst>(list) && any_of(list->users(), [&](const User *user) {
               return is_start(user) || any_of(user->users(), is_start);
           });
}

/* clang does not use va_arg, but loads or copies through a pointer that it finds in the list. */
static bool reads_variadic_argument(const Instruction &read)
{
    SmallVector<const Value *> areas;
    if (isa<LoadInst, MemTransferInst>(read) && read.getFunction()->isVarArg())
        getUnderlyingObjects(read.getOperand(isa<LoadInst>(read) ? 0 : 1), areas);
    return isa<VAArgInst>(read) || any_of(areas, [](const Value *area) {
               return isa<LoadInst>(area) && is_variadic_list(cast<LoadInst>(area)->getOperand(0));
           });
}

/* Null if the IR does not say. */
static Type *type_at(const Value *address)
{
    if (const auto *step = dyn_cast<GEPOperator>(address))
        return step->getResultElementType();
    if (const auto *alloca = dyn_cast<AllocaInst>(address))
        return alloca->getAllocatedType();
    if (const auto *global = dyn_cast<GlobalVariable>(address))
        return global->getValueType();
    return isa<Argument>(address) ? cast<Argument>(address)->getParamStructRetType() : nullptr;
}

static bool fills_slots(const MemTransferInst &copy)
{
    Type *type = type_at(copy.getRawDest());
    const auto *size = dyn_cast<ConstantInt>(copy.getLength());
    return type && size &&
           !slots_within(runs_of(type, copy.getModule()->getDataLayout(), ANY_SLOTS), 0,
                         size->getLimitedValue(INT32_MAX))
                .empty();
}

/* The words of a stack object have no GC type. */
static bool may_read_gc_pointer(const Instruction &read)
{
    auto is_in_object = [](const Value *address) {
        const auto *alloca = dyn_cast<AllocaInst>(getUnderlyingObject(address));
        return alloca && is_stack_object(*alloca);
    };
    if (isa<MemTransferInst>(read))
        return is_in_object(read.getOperand(0)) || fills_slots(cast<MemTransferInst>(read));
    return holds_gc_pointer(read.getType()) || any_of(read.users(), [&](const User *user) {
               return isa<StoreInst>(user) && is_in_object(user->getOperand(1));
           });
}

/* A function that reads another's list, as vprintf does, makes each call of it a read. */
void check_variadic_arguments(Job &job)
{
    SmallSetVector<Instruction *, 8> reads;
    for (Function *function : job.functions) {
        for (Instruction &value : instructions(*function)) {
            if (reads_variadic_argument(value) && may_read_gc_pointer(value))
                reads.insert(&value);
        }
    }
    for (size_t i = 0; i < reads.size(); i++) {
        Function &function = *reads[i]->getFunction();
        if (job.liveness_of(function).follows_safepoint(*reads[i]))
            job.refuse(*reads[i],
                       "a variadic argument is no root, and this one is read after a call "
                       "or a poll; read it first, or pass an array");
        for (User *user : function.users()) {
            auto *call = dyn_cast<CallBase>(user);
            if (!function.isVarArg() && call && call->getCalledFunction() == &function &&
                is_contained(job.functions, call->getFunction()))
                reads.insert(call);
        }
    }
}

} // namespace stackmap
