/* LLVM thinks that an address never changes, and would move or reuse a cast across a safepoint. */
#include "pass/ir/placeholders.h"
#include "pass/prepare/prepare.h"

namespace stackmap
{

/* Where the visitor can tell a number from an object, it is shown these too. */
static bool makes_value_from_null(const Instruction &instruction)
{
    const auto *step = dyn_cast<GetElementPtrInst>(&instruction);
    return step && is_gc_pointer(step->getType()) &&
           isa<ConstantPointerNull>(step->getPointerOperand()) &&
           step->getSourceElementType()->isIntegerTy(8) && step->getNumIndices() == 1 &&
           step->getOperand(1)->getType()->isIntegerTy(64);
}

/* clang casts the old value of a compare-and-swap before it works out the new one. */
static void cast_operands_afresh(AtomicCmpXchgInst &swap)
{
    IRBuilder<> builder(&swap);
    for (Use &value : drop_begin(swap.operands())) {
        if (auto *bits = dyn_cast<PtrToIntInst>(value); bits && is_plain_cast(*bits))
            value = builder.Insert(bits->clone());
    }
}

void hide_casts(Function &function)
{
    for (AtomicCmpXchgInst *swap : find_all<AtomicCmpXchgInst>(function))
        cast_operands_afresh(*swap);
    bool is_tagged = has_tagged_values(*function.getParent());
    for (Instruction *cast : find_all(function, [&](const Instruction &candidate) {
             return is_plain_cast(candidate) || (is_tagged && makes_value_from_null(candidate));
         })) {
        IRBuilder<> builder(cast);
        Value *source = cast->getOperand(cast->getNumOperands() - 1);
        replace_instruction(*cast, convert(builder, source, cast->getType()));
    }
}

} // namespace stackmap
