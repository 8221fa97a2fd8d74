#include "pass/ir/liveness.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/IteratedDominanceFrontier.h>
#include <llvm/IR/Dominators.h>

namespace stackmap
{

/* Stretches meet where a variable that every safepoint assigns would need a phi. */
Liveness::Liveness(Function &function)
{
    ReversePostOrderTraversal<Function *> order(&function);
    DenseMap<const BasicBlock *, unsigned> numbers;
    SmallPtrSet<BasicBlock *, 16> with_safepoints;
    for (BasicBlock *block : order) {
        unsigned number = numbers[block] = static_cast<unsigned>(blocks.size());
        auto &safepoints = blocks.emplace_back().safepoints;
        for (Instruction &instruction : *block) {
            points_before[&instruction] = {number, static_cast<unsigned>(safepoints.size())};
            if (is_safepoint(instruction))
                safepoints.push_back(cast<CallBase>(&instruction));
        }
        if (!safepoints.empty())
            with_safepoints.insert(block);
    }
    if (with_safepoints.empty())
        return;

    DominatorTree tree(function);
    ForwardIDFCalculator frontier(tree);
    SmallVector<BasicBlock *> meetings;
    frontier.setDefiningBlocks(with_safepoints);
    frontier.calculate(meetings);
    for (BasicBlock *meeting : meetings)
        blocks[numbers[meeting]].first_stretch = meeting;

    for (BasicBlock *block : drop_begin(order)) {
        Block &known = blocks[numbers[block]];
        for (BasicBlock *before : predecessors(block)) {
            if (numbers.count(before))
                known.predecessors.push_back(numbers[before]);
        }
        if (!known.first_stretch)
            known.first_stretch =
                stretch_at(*point_after(*tree[block]->getIDom()->getBlock()->getTerminator()));
    }
}

std::optional<Liveness::Point> Liveness::point_before(const Instruction &instruction) const
{
    auto found = points_before.find(&instruction);
    return found == points_before.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Liveness::Point> Liveness::point_after(const Value &value) const
{
    const auto *instruction = dyn_cast<Instruction>(&value);
    std::optional<Point> point = instruction ? point_before(*instruction) : Point{0, 0};
    if (point && instruction) {
        ArrayRef<CallBase *> safepoints = blocks[point->block].safepoints;
        point->passed += point->passed < safepoints.size() && safepoints[point->passed] == &value;
    }
    return point;
}

/* A phi uses a value on the edge, which lies after an invoke. */
std::optional<Liveness::Point> Liveness::point_of(const Use &use) const
{
    return isa<PHINode>(use.getUser()) ? point_after(*place_of(use)) : point_before(*place_of(use));
}

const Value *Liveness::stretch_at(Point point) const
{
    const Block &block = blocks[point.block];
    return point.passed ? block.safepoints[point.passed - 1] : block.first_stretch;
}

bool Liveness::crosses(const Use &use) const
{
    if (!isa<Instruction, Argument>(use.get()))
        return false;
    std::optional<Point> made = point_after(*use.get()), used = point_of(use);
    return !made || !used || stretch_at(*made) != stretch_at(*used);
}

SmallVector<Use *> Liveness::crossing_uses(Value &value) const
{
    SmallVector<Use *> found;
    for (Use &use : value.uses()) {
        if (crosses(use))
            found.push_back(&use);
    }
    return found;
}

bool Liveness::follows_safepoint(const Instruction &instruction) const
{
    std::optional<Point> point = point_before(instruction);
    return !point || stretch_at(*point);
}

/* It stops at the definition's stretch, so its cost is that of the part that crosses. */
SmallVector<CallBase *> Liveness::search_back(Point definition, SmallVector<Point> uses,
                                              size_t enough) const
{
    SmallVector<CallBase *> crossed;
    SmallDenseMap<unsigned, unsigned, 16> searched; /* By block: how many of its safepoints. */
    while (!uses.empty() && crossed.size() < enough) {
        Point use = uses.pop_back_val();
        if (stretch_at(use) == stretch_at(definition))
            continue;
        bool is_defining = use.block == definition.block;
        auto [entry, is_new] = searched.try_emplace(use.block, is_defining ? definition.passed : 0);
        const Block &block = blocks[use.block];
        while (entry->second < use.passed && crossed.size() < enough)
            crossed.push_back(block.safepoints[entry->second++]);
        if (!is_new || is_defining)
            continue;
        for (unsigned before : block.predecessors)
            uses.push_back({before, static_cast<unsigned>(blocks[before].safepoints.size())});
    }
    return crossed;
}

SmallVector<CallBase *> Liveness::crossed_by(const Value &value, size_t enough) const
{
    SmallVector<Point> uses;
    for (const Use &use : value.uses()) {
        if (std::optional<Point> point = point_of(use))
            uses.push_back(*point);
    }
    return search_back(*point_after(value), uses, enough);
}

CallBase *Liveness::one_crossed_by(const Use &use) const
{
    return search_back(*point_after(*use.get()), {*point_of(use)}, 1).front();
}

} // namespace stackmap
