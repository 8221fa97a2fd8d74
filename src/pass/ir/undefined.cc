#include "pass/ir/undefined.h"

namespace stackmap
{

static Constant *with_null_for_undefined(Constant *value)
{
    if (!holds_gc_pointer(value->getType()))
        return value;
    if (isa<UndefValue>(value))
        return Constant::getNullValue(value->getType());
    if (!isa<ConstantAggregate>(value))
        return value;
    SmallVector<Constant *> parts;
    for (Value *part : value->operands())
        parts.push_back(with_null_for_undefined(cast<Constant>(part)));
    if (auto *fields = dyn_cast<StructType>(value->getType()))
        return ConstantStruct::get(fields, parts);
    auto *array = dyn_cast<ArrayType>(value->getType());
    return array ? ConstantArray::get(array, parts) : ConstantVector::get(parts);
}

void null_undefined_pointers(Function &function)
{
    for (Instruction &instruction : instructions(function)) {
        for (Use &operand : instruction.operands()) {
            if (auto *constant = dyn_cast<Constant>(operand))
                operand = with_null_for_undefined(constant);
        }
        auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction);
        if (!shuffle || !is_gc_pointer(shuffle->getType()))
            continue;
        SmallVector<int> lanes(shuffle->getShuffleMask());
        for (int &lane : lanes)
            lane = std::max(lane, 0);
        shuffle->setShuffleMask(lanes);
    }
}

/* A shuffle's mask that keeps those lanes, and takes each other from its second operand. */
static SmallVector<int> mask_of_used_lanes(const Value &vector, int count)
{
    SmallVector<int> mask(count, count);
    for (const Use &use : vector.uses()) {
        const User *user = use.getUser();
        SmallVector<int> lanes;
        if (const auto *shuffle = dyn_cast<ShuffleVectorInst>(user)) {
            for (int lane : shuffle->getShuffleMask())
                lanes.push_back(lane - count * static_cast<int>(use.getOperandNo()));
        } else if (isa<ExtractElementInst>(user) && isa<ConstantInt>(user->getOperand(1))) {
            lanes = {
                static_cast<int>(cast<ConstantInt>(user->getOperand(1))->getLimitedValue(count))};
        } else {
            append_range(lanes, seq(0, count));
        }
        for (int lane : lanes) {
            if (lane >= 0 && lane < count)
                mask[lane] = lane;
        }
    }
    return mask;
}

void null_unused_lanes(Function &function)
{
    for (Instruction *load : find_all(function, [](const Instruction &one) {
             return isa<FixedVectorType>(one.getType()) && is_gc_pointer(one.getType()) &&
                    isa<LoadInst, IntrinsicInst>(one) && one.mayReadFromMemory();
         })) {
        auto count = static_cast<int>(cast<FixedVectorType>(load->getType())->getNumElements());
        SmallVector<int> mask = mask_of_used_lanes(*load, count);
        if (!is_contained(mask, count))
            continue;
        Value *picked =
            IRBuilder<>(load->getNextNode())
                .CreateShuffleVector(load, Constant::getNullValue(load->getType()), mask);
        load->replaceUsesWithIf(picked, [&](const Use &use) { return use.getUser() != picked; });
    }
}

} // namespace stackmap
