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

void hide_casts(Function &function)
{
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
