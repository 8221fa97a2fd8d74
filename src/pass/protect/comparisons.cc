/*
 * The order of two objects changes when they move. And if one's end equals another's start, LLVM
 * may use either pointer for the other. So GC pointers are compared by their addresses.
 */
#include "pass/ir/placeholders.h"
#include "pass/protect/protect.h"

namespace stackmap
{

/* Two pointers into one object keep their order, and a loop that compares them can be counted. */
static bool share_one_base(const Value *a, const Value *b)
{
    constexpr size_t MOST_STEPS = 32;
    SmallSetVector<const Value *, 8> sources;
    sources.insert(a);
    sources.insert(b);
    unsigned bases = 0;
    for (size_t i = 0; i < sources.size() && i < MOST_STEPS && bases < 2; i++) {
        if (!isa<GetElementPtrInst, PHINode, SelectInst>(sources[i])) {
            bases++;
            continue;
        }
        for (const Value *operand : cast<User>(sources[i])->operands()) {
            if (is_gc_pointer(operand->getType()))
                sources.insert(operand);
        }
    }
    return bases == 1 && sources.size() <= MOST_STEPS;
}

/* LLVM may sink a comparison past a safepoint, which only a pointer with a base survives. */
void hide_comparisons(Function &function, const DenseSet<const Value *> &without_base)
{
    for (ICmpInst *test : find_all<ICmpInst>(function)) {
        Value *left = test->getOperand(0), *right = test->getOperand(1);
        if (!is_gc_pointer(left->getType()))
            continue;
        bool is_with_constant = test->isEquality() && (isa<Constant>(left) || isa<Constant>(right));
        if (!without_base.count(left) && !without_base.count(right) &&
            (is_with_constant || share_one_base(left, right)))
            continue;
        IRBuilder<> builder(test);
        Type *bits = left->getType()->getWithNewType(builder.getInt64Ty());
        left = convert(builder, left, bits);
        replace_instruction(
            *test, builder.CreateICmp(test->getPredicate(), left, convert(builder, right, bits)));
    }
}

} // namespace stackmap
