/* Makes roots of the allocas that the optimiser has left in memory. */
#include "pass/ir/placeholders.h"
#include "pass/lower/lower.h"

#include <llvm/Analysis/StackLifetime.h>

namespace stackmap
{

/* One that is live on some paths only must hold good roots on all of them. */
static void make_live_throughout(const FrameRoot &root)
{
    for (IntrinsicInst *marker : MemoryUses(*root.alloca).lifetime_markers) {
        if (marker->getIntrinsicID() == Intrinsic::lifetime_end)
            clear(*root.alloca, root.runs, marker);
        marker->eraseFromParent();
    }
}

/* The optimiser can merge two markers into one of a phi. */
static void erase_unclear_markers(Function &function)
{
    auto is_unclear = [](const IntrinsicInst &marker) {
        return marker.isLifetimeStartOrEnd() &&
               !isa<AllocaInst>(marker.getArgOperand(marker.arg_size() - 1));
    };
    if (find_all<IntrinsicInst>(function, is_unclear).empty())
        return;
    for (Instruction *marker :
         find_all(function, [](auto &one) { return one.isLifetimeStartOrEnd(); }))
        marker->eraseFromParent();
}

SmallVector<FrameRoots, 0> root_allocas(Function &function, ArrayRef<CallBase *> calls)
{
    SmallVector<FrameRoots, 0> listed(calls.size());
    erase_unclear_markers(function);
    if (AllocaInst *head = make_chain(function))
        listed.assign(calls.size(), {FrameRoot{head, {Run{0, 0, 0}}, true}});
    SmallVector<FrameRoot, 0> roots;
    SmallVector<const AllocaInst *> allocas;
    for (AllocaInst *alloca : find_all<AllocaInst>(function)) {
        Runs runs = is_stack_object(*alloca) ? Runs() : runs_of(*alloca);
        if ((runs.empty() && !is_stack_object(*alloca)) || alloca->hasMetadata(CHAINED))
            continue;
        move_to_entry(*alloca);
        alloca->setAlignment(std::max(alloca->getAlign(), Align(WORD)));
        roots.push_back({alloca, runs, !MemoryUses(*alloca).escapes.empty()});
        allocas.push_back(alloca);
    }
    if (roots.empty() || calls.empty())
        return listed;

    StackLifetime may(function, allocas, StackLifetime::LivenessType::May);
    StackLifetime must(function, allocas, StackLifetime::LivenessType::Must);
    may.run();
    must.run();
    bool has_setjmp = any_of(instructions(function), returns_twice);
    SmallVector<const FrameRoot *> uncertain;
    for (const FrameRoot &root : roots) {
        bool is_certain = !has_setjmp && all_of(calls, [&](const CallBase *call) {
            return may.isAliveAfter(root.alloca, call) == must.isAliveAfter(root.alloca, call);
        });
        /* A load that LLVM has moved above its test must give a good root too. */
        is_certain &= all_of(MemoryUses(*root.alloca).accesses, [&](const Access &access) {
            return !isa<LoadInst>(access.instruction) ||
                   must.isAliveAfter(root.alloca, access.instruction);
        });
        for (auto [call, list] : zip(calls, listed)) {
            if (!is_certain || must.isAliveAfter(root.alloca, call))
                list.push_back(root);
        }
        if (!is_certain)
            uncertain.push_back(&root);
    }

    for (const FrameRoot *root : uncertain)
        make_live_throughout(*root);
    /* The optimiser drops a first store that the program is sure to overwrite. */
    for (const FrameRoot &root : roots)
        clear_at_each_start(*root.alloca, root.runs);
    return listed;
}

/* A deopt bundle only reads an alloca, as far as LLVM knows. A sanitizer would move or tag it. */
void keep_in_frame(Function &function, ArrayRef<FrameRoots> listed)
{
    SmallSetVector<AllocaInst *, 8> allocas;
    for (const FrameRoots &roots : listed) {
        for (const FrameRoot &root : roots)
            allocas.insert(root.alloca);
    }
    IRBuilder<> builder(start_of(function));
    for (AllocaInst *alloca : allocas)
        anchor(builder, alloca);
    for (auto kind : {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress,
                      Attribute::SanitizeMemTag, Attribute::SafeStack}) {
        if (!allocas.empty())
            function.removeFnAttr(kind);
    }
}

} // namespace stackmap
