/* Where an alloca's GC pointers lie, and how its address is used. */
#include "pass/steps.h"

#include <llvm/IR/IntrinsicInst.h>

namespace stackmap
{

uint64_t count_slots(ArrayRef<Run> runs)
{
    uint64_t slots = 0;
    for (const Run &run : runs)
        slots += run.count;
    return slots;
}

/* The runs of an array, from those of its element. */
static SmallVector<Run> repeat(ArrayRef<Run> element, uint64_t count, uint64_t stride)
{
    SmallVector<Run> runs;
    if (count > SM_MOST_RUN_SLOTS || count * count_slots(element) > SM_MOST_RUN_SLOTS)
        return runs;
    for (const Run &run : element) {
        if (run.count * run.stride == stride) {
            runs.push_back({run.offset, run.count * count, run.stride});
        } else if (run.count <= count) {
            for (uint64_t i = 0; i < run.count; i++)
                runs.push_back({run.offset + i * run.stride, count, stride});
        } else {
            for (uint64_t i = 0; i < count; i++)
                runs.push_back({run.offset + i * stride, run.count, run.stride});
        }
    }
    return runs;
}

static SmallVector<Run> runs_of_struct(StructType *type, const DataLayout &layout)
{
    SmallVector<Run> runs;
    for (unsigned i = 0; i < type->getNumElements(); i++) {
        if (!holds_gc_pointer(type->getElementType(i)))
            continue;
        SmallVector<Run> field = runs_of(type->getElementType(i), layout);
        if (field.empty() || count_slots(runs) + count_slots(field) > SM_MOST_RUN_SLOTS)
            return {};
        for (Run run : field) {
            run.offset += layout.getStructLayout(type)->getElementOffset(i);
            Run *last = runs.empty() ? nullptr : &runs.back();
            if (last && last->stride == run.stride &&
                last->offset + last->count * last->stride == run.offset)
                last->count += run.count;
            else
                runs.push_back(run);
        }
    }
    return runs;
}

SmallVector<Run> runs_of(Type *type, const DataLayout &layout)
{
    if (!holds_gc_pointer(type) || layout.getTypeAllocSize(type).isScalable())
        return {};
    if (auto *fields = dyn_cast<StructType>(type))
        return runs_of_struct(fields, layout);
    if (auto *array = dyn_cast<ArrayType>(type))
        return repeat(runs_of(array->getElementType(), layout), array->getNumElements(),
                      layout.getTypeAllocSize(array->getElementType()));
    auto *lanes = dyn_cast<FixedVectorType>(type);
    return {Run{0, lanes ? lanes->getNumElements() : 1, WORD}};
}

SmallVector<Run> runs_of(const AllocaInst &alloca)
{
    const DataLayout &layout = alloca.getModule()->getDataLayout();
    SmallVector<Run> element = runs_of(alloca.getAllocatedType(), layout);
    auto *count = dyn_cast<ConstantInt>(alloca.getArraySize());
    if (!count || element.empty())
        return {};
    return repeat(element, count->getLimitedValue(),
                  layout.getTypeAllocSize(alloca.getAllocatedType()));
}

bool has_slot_at(ArrayRef<Run> runs, int64_t offset)
{
    return any_of(runs, [&](const Run &run) {
        uint64_t distance = static_cast<uint64_t>(offset) - run.offset;
        return distance % run.stride == 0 && distance / run.stride < run.count;
    });
}

/* Whether the use has the rewrite, or a hand-written statepoint, list the alloca. */
static bool makes_stack_object(const Use &use)
{
    if (isa<AddrSpaceCastInst>(use.getUser()))
        return is_gc_pointer(use.getUser()->getType());
    auto *call = dyn_cast<CallBase>(use.getUser());
    return call && call->isOperandBundleOfType(LLVMContext::OB_gc_live, use.getOperandNo());
}

static void follow(Value *address, std::optional<int64_t> offset, const DataLayout &layout,
                   AllocaUses &uses)
{
    for (Use &use : address->uses()) {
        auto *user = cast<Instruction>(use.getUser());
        auto *store = dyn_cast<StoreInst>(user);
        auto *call = dyn_cast<CallBase>(user);
        APInt step(64, 0);
        if (auto *inner = dyn_cast<GetElementPtrInst>(user)) {
            bool is_known = offset && inner->accumulateConstantOffset(layout, step);
            follow(inner, is_known ? *offset + step.getSExtValue() : std::optional<int64_t>(),
                   layout, uses);
        } else if (isa<LoadInst>(user) || (store && store->getValueOperand() != address)) {
            uses.accesses.push_back({user, getLoadStoreType(user), offset});
        } else if (isa<MemIntrinsic>(user)) {
            uses.accesses.push_back({user, nullptr, offset});
        } else if (user->isLifetimeStartOrEnd()) {
            uses.lifetime_markers.push_back(user);
        } else if (!call || !call->hasFnAttr(PIN)) {
            uses.escapes = true;
            uses.is_stack_object |= makes_stack_object(use);
        }
    }
}

AllocaUses uses_of(AllocaInst &alloca)
{
    AllocaUses uses;
    follow(&alloca, 0, alloca.getModule()->getDataLayout(), uses);
    return uses;
}

} // namespace stackmap
