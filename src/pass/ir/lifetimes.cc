#include "pass/ir/lifetimes.h"

#include <llvm/ADT/PostOrderIterator.h>

namespace stackmap
{

void trace_lifetimes(Function &function, ArrayRef<AllocaInst *> allocas,
                     function_ref<void(Instruction &, const Lifetimes &)> visit)
{
    if (allocas.empty())
        return;
    const Lifetimes unreached = {BitVector(allocas.size()), BitVector(allocas.size())};
    Lifetimes at_entry = {BitVector(allocas.size(), true), BitVector(allocas.size())};
    DenseMap<const Instruction *, std::pair<unsigned, bool>> markers; /* Whose, and if a start. */
    for (unsigned i = 0; i < allocas.size(); i++) {
        for (const User *user : allocas[i]->users()) {
            const auto *marker = dyn_cast<IntrinsicInst>(user);
            if (!marker || !marker->isLifetimeStartOrEnd())
                continue;
            bool is_start = marker->getIntrinsicID() == Intrinsic::lifetime_start;
            markers[marker] = {i, is_start};
            at_entry.may_be_dead.set(i);
            at_entry.may_live[i] = at_entry.may_live[i] && !is_start;
        }
    }

    DenseMap<const BasicBlock *, Lifetimes> at_ends;
    auto go_through = [&](BasicBlock &block, bool is_settled) {
        Lifetimes now = block.isEntryBlock() || markers.empty() ? at_entry : unreached;
        for (const BasicBlock *before : predecessors(&block)) {
            if (auto known = at_ends.find(before); known != at_ends.end()) {
                now.may_live |= known->second.may_live;
                now.may_be_dead |= known->second.may_be_dead;
            }
        }
        for (Instruction &instruction : block) {
            if (auto marker = markers.find(&instruction); marker != markers.end()) {
                now.may_live[marker->second.first] = marker->second.second;
                now.may_be_dead[marker->second.first] = !marker->second.second;
            } else if (is_settled) {
                visit(instruction, now);
            }
        }
        return now;
    };
    ReversePostOrderTraversal<Function *> order(&function);
    for (bool has_changed = !markers.empty(); std::exchange(has_changed, false);) {
        for (BasicBlock *block : order) {
            Lifetimes now = go_through(*block, false), &before = at_ends[block];
            has_changed |= now.may_live != before.may_live || now.may_be_dead != before.may_be_dead;
            before = std::move(now);
        }
    }
    for (BasicBlock *block : order)
        go_through(*block, true);
}

} // namespace stackmap
