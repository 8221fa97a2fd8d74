/* What a front end can write that no rewrite makes right. */
#include "pass/steps.h"

namespace stackmap
{

static bool is_cast_from_gc_pointer(const Value *value)
{
    return isa<PtrToIntInst, AddrSpaceCastInst>(value) &&
           is_gc_pointer(cast<Instruction>(value)->getOperand(0)->getType());
}

/* A distance between two addresses, or a few low bits of one, is the same after a move. */
static bool keeps_address(const Instruction &user)
{
    if (user.getOpcode() == Instruction::Sub)
        return !is_cast_from_gc_pointer(user.getOperand(1));
    if (user.getOpcode() == Instruction::And) {
        auto *mask = dyn_cast<ConstantInt>(user.getOperand(1));
        return !mask || mask->getValue().getActiveBits() > 16;
    }
    return isa<BinaryOperator, CastInst, PHINode, SelectInst, FreezeInst, GetElementPtrInst>(
               user) &&
           !is_gc_pointer(user.getType());
}

/* Follows a GC pointer's address through integers and plain pointers, which no scan updates. */
static void check_cast(const Managed &managed, const Instruction &cast)
{
    /* Each value, and a safepoint that the address has passed on its way there. */
    SmallSetVector<std::pair<const Instruction *, const Instruction *>, 8> reached;
    reached.insert({&cast, nullptr});
    SmallPtrSet<const Instruction *, 8> stale;
    for (size_t i = 0; i < reached.size(); i++) {
        auto [value, earlier] = reached[i];
        for (const Use &use : value->uses()) {
            const auto *user = llvm::cast<Instruction>(use.getUser());
            bool is_pointer = value->getType()->isPtrOrPtrVectorTy() || isa<IntToPtrInst>(user);
            if (!is_pointer && !keeps_address(*user))
                continue;
            const Instruction *passed = earlier ? earlier : managed.safepoint_before(use);
            if (passed && is_pointer) {
                managed.complain(line_of(cast).empty() ? *user : cast,
                                 "a GC pointer is cast to an integer or a plain pointer, and is "
                                 "used as a pointer after a call" +
                                     line_of(*passed) +
                                     " that may move its object; keep it a `ptr addrspace(1)`, and "
                                     "cast it after the call, or in a noinline gc-leaf-function");
                return;
            }
            if (keeps_address(*user) && (!passed || stale.insert(user).second))
                reached.insert({user, passed});
        }
    }
}

static void check_deopt_values(const Managed &managed, const CallBase &call)
{
    auto deopt = call.getOperandBundle(LLVMContext::OB_deopt);
    for (const Value *value : deopt ? deopt->Inputs : ArrayRef<Use>()) {
        if (value->getType()->isAggregateType())
            managed.complain(call, "a struct or array is in a deopt bundle; pass its fields");
        else if (is_gc_pointer(value->getType()) && may_be_interior(value))
            managed.complain(call, "an interior pointer is in a deopt bundle, and would be taken "
                                   "for an object; pass the base and an offset");
    }
}

/* In a managed function, any other call becomes a statepoint. */
static bool may_make_tail_call(const Function *callee)
{
    return !callee || !callee->hasExactDefinition() ||
           any_of(instructions(callee), [&](const Instruction &instruction) {
               const auto *call = dyn_cast<CallInst>(&instruction);
               return call && pops_arguments(call->getCallingConv()) &&
                      (is_managed(*callee) ? is_guaranteed_tail_call(*call) : call->isTailCall());
           });
}

static void check_safepoint(const Managed &managed, const CallBase &call, bool is_over_aligned)
{
    check_deopt_values(managed, call);
    if (call.getFunctionType()->isVarArg() && !call.getType()->isVoidTy())
        managed.complain(call, "LLVM has no statepoint for a variadic call with a result; call it "
                               "through a function that is not variadic, or mark it "
                               "gc-leaf-function if it cannot collect");
    if (call.hasFnAttr(Attribute::ReturnsTwice))
        managed.complain(call, "after the second return of a call such as setjmp, GC pointers "
                               "would be stale; make that call in C, under sm_park()");
    if (isa<InvokeInst>(call) && !cast<InvokeInst>(call).getUnwindDest()->isLandingPad())
        managed.complain(call, "LLVM has no statepoint for an invoke with a catchswitch or "
                               "cleanuppad; use a landingpad");
    if (is_over_aligned && pops_arguments(call.getCallingConv()) &&
        may_make_tail_call(call.getCalledFunction()))
        managed.complain(call, "a callee's tail call can move the stack pointer that this "
                               "over-aligned frame's roots count from; make the call from a "
                               "function without over-aligned locals");
}

void check_function(const Managed &managed)
{
    Function &function = managed.function;
    if (function.hasSection() && function.getSection() != SM_MANAGED_SECTION)
        managed.complain(function.front().front(),
                         "a managed function cannot have a section of its own, as the library "
                         "knows managed code by the section " SM_MANAGED_SECTION);
    bool is_over_aligned = any_of(function.front(), [](const Instruction &instruction) {
        return isa<AllocaInst>(instruction) && cast<AllocaInst>(instruction).getAlign() > 16;
    });
    for (Instruction &instruction : instructions(function)) {
        if (is_cast_from_gc_pointer(&instruction))
            check_cast(managed, instruction);
        else if (managed.is_safepoint(instruction) && !isa<GCStatepointInst>(instruction))
            check_safepoint(managed, cast<CallBase>(instruction), is_over_aligned);
    }
}

void check_unmanaged_function(const Managed &unmanaged)
{
    auto check = [&](const Value &value) {
        if (!holds_gc_pointer(value.getType()))
            return false;
        return any_of(value.uses(), [&](const Use &use) {
            const Instruction *call = unmanaged.safepoint_before(use);
            if (call)
                unmanaged.complain(*call, "a GC pointer is live across this call, in a function "
                                          "that names no collector; give the function gc "
                                          "\"statepoint-example\", or mark the call "
                                          "gc-leaf-function if it cannot collect");
            return call != nullptr;
        });
    };
    if (none_of(unmanaged.function.args(), check))
        any_of(instructions(unmanaged.function), check);
}

} // namespace stackmap
