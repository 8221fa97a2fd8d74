/* Undoes those of clang's habits that would break the rules for a source that keeps them. */
#include "pass/ir/slots.h"
#include "pass/prepare/prepare.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>

namespace stackmap
{

static bool is_automatic_fill(const Instruction &write)
{
    const MDNode *notes = write.getMetadata(LLVMContext::MD_annotation);
    return notes && isa<StoreInst, MemIntrinsic>(write) &&
           any_of(notes->operands(), [](const MDOperand &note) {
               return isa<MDString>(note) && cast<MDString>(note)->getString() == "auto-init";
           });
}

/* -ftrivial-auto-var-init=pattern would fill roots with rubbish, so their variables get zeros. */
void replace_patterns(Function &function)
{
    for (Instruction *write : find_all(function, is_automatic_fill)) {
        auto *fill = dyn_cast<MemIntrinsic>(write);
        const auto *local = dyn_cast<AllocaInst>(getUnderlyingObject(write->getOperand(!fill)));
        if (local && !holds_gc_pointer(local->getAllocatedType()) &&
            !local->hasMetadata(STACK_OBJECT))
            continue;
        if (!fill) {
            write->setOperand(0, Constant::getNullValue(write->getOperand(0)->getType()));
            continue;
        }
        IRBuilder<> builder(fill);
        builder.CreateMemSet(fill->getRawDest(), builder.getInt8(0), fill->getLength(),
                             fill->getDestAlign());
        fill->eraseFromParent();
    }
}

/* With -Og, each variable is "used" at the end of its scope, even an interior pointer. */
void erase_fake_uses(Function &function)
{
    for (IntrinsicInst *call : find_all<IntrinsicInst>(function)) {
        if (call->getCalledFunction()->getName() == "llvm.fake.use")
            call->eraseFromParent();
    }
}

/* clang notes a result's address in a variable that only a debugger reads. */
static bool is_noted_for_debugger(const Use &address)
{
    const auto *store = dyn_cast<StoreInst>(address.getUser());
    return store && isa<AllocaInst>(store->getPointerOperand()) &&
           store->getPointerOperand()->hasOneUse();
}

static bool is_result_of_call(const Use &address)
{
    const auto *call = dyn_cast<CallBase>(address.getUser());
    return call && call->isArgOperand(&address) &&
           call->paramHasAttr(address.getOperandNo(), Attribute::StructRet);
}

/* A loop counts, as it may get a poll. */
static bool may_collect_after(Function &function, const DenseSet<const Value *> &starts)
{
    SmallPtrSet<const BasicBlock *, 32> seen, ends_later;
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
        bool is_later =
            any_of(predecessors(block), [&](auto *before) { return ends_later.count(before); });
        for (const Instruction &at : *block) {
            if (is_later && is_safepoint(at))
                return true;
            is_later |= starts.contains(&at);
        }
        seen.insert(block);
        if (is_later && any_of(successors(block), [&](auto *next) { return seen.count(next); }))
            return true;
        if (is_later)
            ends_later.insert(block);
    }
    return false;
}

/* A callee that makes the result takes care of it. A C++ object may rely on its address. */
static bool should_build_in_local(Argument &result, bool is_cxx)
{
    MemoryUses uses(result);
    DenseSet<const Value *> writes;
    for (const Access &access : uses.accesses)
        writes.insert(access.instruction);
    for (auto [address, offset] : uses.escapes) {
        if (is_noted_for_debugger(*address))
            continue;
        if (is_cxx || !is_result_of_call(*address))
            return !is_cxx;
        writes.insert(address->getUser());
    }
    return may_collect_after(*result.getParent(), writes);
}

/* clang puts a local that will be returned in the caller's memory, which is no root of plain C. */
void build_result_in_local(Argument &result, bool is_cxx)
{
    if (!should_build_in_local(result, is_cxx))
        return;
    Function &function = *result.getParent();
    AllocaInst *local = add_alloca(function, result.getParamStructRetType());
    local->setAlignment(std::max(local->getAlign(), result.getParamAlign().valueOrOne()));
    result.replaceUsesWithIf(
        local, [](const Use &use) { return !is_jump(*cast<Instruction>(use.getUser())); });
    for (ReturnInst *exit : find_all<ReturnInst>(function)) {
        if (!exit->getParent()->getTerminatingMustTailCall())
            IRBuilder<>(exit).CreateMemCpy(
                &result, result.getParamAlign(), local, local->getAlign(),
                *local->getAllocationSize(function.getParent()->getDataLayout()));
    }
}

} // namespace stackmap
