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

namespace
{

struct TagTest {
    Value *x = nullptr, *y = nullptr;
    ConstantInt *tag = nullptr; /* Null if the instruction is no such test. */
};

} // namespace

/* The optimiser may have put the tag with either value. A truncation to one bit tests the tag 1. */
static TagTest read_tag_test(Instruction &test)
{
    using namespace PatternMatch;
    TagTest found;
    auto both = m_OneUse(m_And(m_Value(found.x), m_Value(found.y)));
    auto one_with_tag = m_OneUse(m_And(m_Value(found.x), m_ConstantInt(found.tag)));
    if (test.getType()->isIntegerTy(1) && match(&test, m_Trunc(both)))
        return {found.x, found.y, ConstantInt::get(cast<IntegerType>(found.x->getType()), 1)};
    bool is_test = match(&test, m_And(both, m_ConstantInt(found.tag))) ||
                   match(&test, m_c_And(one_with_tag, m_Value(found.y)));
    return is_test ? found : TagTest();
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

static AllocaInst *hoist(Instruction &test, const TagTest &parts, ArrayRef<Instruction *> places)
{
    Type *type = parts.tag->getType();
    AllocaInst *variable = add_alloca(*test.getFunction(), type);
    for (Instruction *place : places) {
        IRBuilder<> builder(place == places[0] ? place : place->getNextNode());
        Value *bits = convert(builder, source_of_conversion(parts.y), type);
        builder.CreateStore(builder.CreateAnd(bits, parts.tag), variable);
    }
    Value *tag_of_y = IRBuilder<>(cast<Instruction>(parts.y)).CreateLoad(type, variable);
    IRBuilder<> builder(&test);
    Value *both = builder.CreateAnd(parts.x, tag_of_y);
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
    for (Instruction *test : find_all<Instruction>(function, [](const Instruction &one) {
             return isa<TruncInst>(one) || one.getOpcode() == Instruction::And;
         })) {
        const Loop *loop = loops.getLoopFor(test->getParent());
        TagTest parts = read_tag_test(*test);
        if (!loop || !parts.tag)
            continue;
        auto is_steady = [&](const Value *bits) {
            return is_conversion_from_gc(bits) && loop->contains(cast<Instruction>(bits)) &&
                   loop->isLoopInvariant(source_of_conversion(bits));
        };
        if (!is_steady(parts.y))
            std::swap(parts.x, parts.y);
        if (!is_steady(parts.y))
            continue;
        if (!places.count(loop))
            places[loop] = places_to_refresh(*loop);
        if (!places[loop].empty())
            variables.push_back(hoist(*test, parts, places[loop]));
    }
    PromoteMemToReg(variables, tree);
}

} // namespace stackmap
