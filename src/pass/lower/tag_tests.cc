/*
 * A loop often asks whether two values are both immediates, by `x & y & TAG`, where y stays the
 * same. The optimiser cannot hoist `y & TAG`, as any safepoint in the loop may change y. So this
 * keeps it in a variable, and works it out again after each of those.
 */
#include "pass/lower/lower.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace stackmap
{

/* Null if the instruction is no such test. */
static Value *tag_of(const Instruction &test)
{
    using namespace PatternMatch;
    if (!isa<TruncInst>(test) && test.getOpcode() != Instruction::And)
        return nullptr;
    Value *both = test.getOperand(0);
    if (!both->getType()->isIntegerTy() || !match(both, m_OneUse(m_And(m_Value(), m_Value()))))
        return nullptr;
    if (isa<TruncInst>(test))
        return test.getType()->isIntegerTy(1) ? ConstantInt::get(both->getType(), 1) : nullptr;
    return dyn_cast<ConstantInt>(test.getOperand(1));
}

/* The branch into the loop, and then its safepoints. Empty if they are too many, or may throw. */
static SmallVector<Instruction *> places_to_refresh(const Loop &loop)
{
    constexpr size_t MOST_PLACES = 5;
    if (!loop.getLoopPredecessor())
        return {};
    SmallVector<Instruction *> places = {loop.getLoopPredecessor()->getTerminator()};
    if (!isa<BranchInst>(places[0]))
        return {};
    for (BasicBlock *block : loop.blocks()) {
        for (Instruction &call : make_filter_range(*block, needs_record)) {
            if (!isa<CallInst>(call) || places.size() == MOST_PLACES)
                return {};
            places.push_back(&call);
        }
    }
    return places;
}

static AllocaInst *hoist(Instruction &test, Use &bits, ArrayRef<Instruction *> places)
{
    Value *tag = tag_of(test), *value = source_of_conversion(bits);
    AllocaInst *variable = add_alloca(*test.getFunction(), tag->getType());
    for (Instruction *place : places) {
        IRBuilder<> builder(place == places[0] ? place : place->getNextNode());
        builder.CreateStore(builder.CreateAnd(convert(builder, value, tag->getType()), tag),
                            variable);
    }
    IRBuilder<> builder(cast<Instruction>(bits.get()));
    bits = builder.CreateLoad(tag->getType(), variable);
    builder.SetInsertPoint(&test);
    Value *both = test.getOperand(0);
    replace_instruction(test, isa<TruncInst>(test) ? builder.CreateIsNotNull(both) : both);
    return variable;
}

void hoist_tag_tests(Function &function)
{
    if (!has_tagged_values(*function.getParent()) || function.callsFunctionThatReturnsTwice())
        return;
    DominatorTree tree(function);
    LoopInfo loops(tree);
    DenseMap<const Loop *, SmallVector<Instruction *>> places;
    SmallVector<AllocaInst *> variables;
    for (Instruction *test : find_all<Instruction>(function, tag_of)) {
        const Loop *loop = loops.getLoopFor(test->getParent());
        if (!loop || !tag_of(*test))
            continue;
        auto is_steady = [&](const Value *bits) {
            return is_conversion_from_gc(bits) && loop->contains(cast<Instruction>(bits)) &&
                   loop->isLoopInvariant(source_of_conversion(bits));
        };
        auto operands = cast<User>(test->getOperand(0))->operands();
        Use *steady = find_if(operands, is_steady);
        if (steady == operands.end())
            continue;
        if (!places.count(loop))
            places[loop] = places_to_refresh(*loop);
        if (!places[loop].empty())
            variables.push_back(hoist(*test, *steady, places[loop]));
    }
    PromoteMemToReg(variables, tree);
}

} // namespace stackmap
