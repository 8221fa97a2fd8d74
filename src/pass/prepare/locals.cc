/* Gives each local that holds GC pointers a fixed place and a first value, or promotes it. */
#include "pass/ir/placeholders.h"
#include "pass/ir/promotion.h"
#include "pass/ir/slots.h"
#include "pass/prepare/prepare.h"

#include <llvm/ADT/SCCIterator.h>

namespace stackmap
{

/* A record cannot name the caller's memory, so the function works on a copy. */
void copy_byval_parameter(Argument &parameter)
{
    Function &function = *parameter.getParent();
    AllocaInst *copy = add_alloca(function, parameter.getParamByValType());
    copy->setAlignment(std::max(copy->getAlign(), parameter.getParamAlign().valueOrOne()));
    IRBuilder<> builder(start_of(function));
    Value *address = copy;
    if (is_gc_pointer(parameter.getType())) {
        address = convert(builder, copy, parameter.getType());
        add_attribute(*cast<CallInst>(address), COPY_OF_BYVAL);
    }
    parameter.replaceAllUsesWith(address);
    builder.CreateMemCpy(copy, copy->getAlign(), &parameter, parameter.getParamAlign(),
                         *copy->getAllocationSize(function.getParent()->getDataLayout()));
    pin(parameter);
}

static bool only_copies_large_value(const LoadInst &load)
{
    constexpr uint64_t MOST_BYTES_IN_REGISTERS = 256;
    return load.getType()->isAggregateType() && holds_gc_pointer(load.getType()) &&
           load.isSimple() &&
           load.getModule()->getDataLayout().getTypeAllocSize(load.getType()).getKnownMinValue() >
               MOST_BYTES_IN_REGISTERS &&
           all_of(load.users(), [](const User *user) {
               return isa<StoreInst>(user) && cast<StoreInst>(user)->isSimple();
           });
}

/* LLVM makes an instruction for each member of a value, down to each byte of an array. */
static void copy_through_memory(LoadInst &load)
{
    uint64_t size = load.getModule()->getDataLayout().getTypeStoreSize(load.getType());
    Value *from = load.getPointerOperand();
    Align alignment = load.getAlign();
    if (!load.hasOneUse() || load.user_back() != load.getNextNode()) {
        AllocaInst *held = add_alloca(*load.getFunction(), load.getType());
        IRBuilder<>(&load).CreateMemCpy(held, held->getAlign(), from, alignment, size);
        from = held;
        alignment = held->getAlign();
    }
    for (User *user : make_early_inc_range(load.users())) {
        auto *store = cast<StoreInst>(user);
        IRBuilder<>(store).CreateMemMove(store->getPointerOperand(), store->getAlign(), from,
                                         alignment, size);
        store->eraseFromParent();
    }
    load.eraseFromParent();
}

static SmallPtrSet<BasicBlock *, 16> blocks_in_loops(Function &function)
{
    SmallPtrSet<BasicBlock *, 16> blocks;
    for (auto cycle = scc_begin(&function); !cycle.isAtEnd(); ++cycle) {
        if (cycle.hasCycle())
            blocks.insert(cycle->begin(), cycle->end());
    }
    return blocks;
}

void prepare_locals(Function &function, FunctionAnalysisManager &analyses)
{
    for (Argument &parameter : function.args()) {
        if (parameter.hasByValAttr() && holds_gc_pointer(parameter.getParamByValType()) &&
            has_safepoint(function) && !is_pinned(parameter))
            copy_byval_parameter(parameter);
    }
    for (LoadInst *load : find_all<LoadInst>(function, only_copies_large_value))
        copy_through_memory(*load);

    SmallPtrSet<BasicBlock *, 16> in_loops = blocks_in_loops(function);
    for (AllocaInst *alloca : find_all<AllocaInst>(function)) {
        const MDNode *mark = alloca->getMetadata(STACK_OBJECT);
        bool is_object = mark || is_stack_object(*alloca);
        if (!is_object && !holds_gc_pointer(alloca->getAllocatedType()))
            continue;
        if (is_object)
            unpin(*alloca);
        clear_at_each_start(*alloca, is_object ? Runs() : runs_of(*alloca));
        /* Each round of a loop makes a new local, which a program could tell by its address. */
        if (isa<ConstantInt>(alloca->getArraySize()) &&
            (!in_loops.count(alloca->getParent()) || MemoryUses(*alloca).escapes.empty()))
            move_to_entry(*alloca);
        if (is_object)
            pin_as_stack_object(*alloca, mark ? size_of_each_object(*mark) : 0);
        else if (!alloca->isStaticAlloca())
            pin(*alloca);
    }
    promote_written_locals(function, analyses);
}

} // namespace stackmap
