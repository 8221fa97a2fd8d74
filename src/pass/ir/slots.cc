#include "pass/ir/slots.h"

#include "pass/ir/placeholders.h"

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
static Runs repeat(ArrayRef<Run> element, uint64_t count, uint64_t stride, uint64_t most)
{
    Runs runs;
    if (!count || count_slots(element) > most / count)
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

static Runs runs_of_struct(StructType *type, const DataLayout &layout, uint64_t most)
{
    Runs runs;
    for (unsigned i = 0; i < type->getNumElements(); i++) {
        if (!holds_gc_pointer(type->getElementType(i)))
            continue;
        Runs field = runs_of(type->getElementType(i), layout, most);
        if (field.empty() || count_slots(runs) + count_slots(field) > most)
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

Runs runs_of(Type *type, const DataLayout &layout, uint64_t most)
{
    if (!holds_gc_pointer(type) || layout.getTypeAllocSize(type).isScalable())
        return {};
    if (auto *fields = dyn_cast<StructType>(type))
        return runs_of_struct(fields, layout, most);
    if (auto *array = dyn_cast<ArrayType>(type))
        return repeat(runs_of(array->getElementType(), layout, most), array->getNumElements(),
                      layout.getTypeAllocSize(array->getElementType()), most);
    auto *lanes = dyn_cast<FixedVectorType>(type);
    return {Run{0, lanes ? lanes->getNumElements() : 1, WORD}};
}

static Runs runs_of_elements(const AllocaInst &alloca, uint64_t count, uint64_t most)
{
    const DataLayout &layout = alloca.getModule()->getDataLayout();
    Runs element = runs_of(alloca.getAllocatedType(), layout, most);
    return element.empty()
               ? element
               : repeat(element, count, layout.getTypeAllocSize(alloca.getAllocatedType()), most);
}

Runs runs_of(const AllocaInst &alloca)
{
    auto *count = dyn_cast<ConstantInt>(alloca.getArraySize());
    return runs_of_elements(alloca, count ? count->getLimitedValue() : 0, MOST_SLOTS);
}

Runs possible_runs_of(const AllocaInst &alloca)
{
    constexpr uint64_t HUGE_COUNT = 1 << 24;
    auto *count = dyn_cast<ConstantInt>(alloca.getArraySize());
    return runs_of_elements(
        alloca, count ? std::max<uint64_t>(count->getLimitedValue(), 1) : HUGE_COUNT, ANY_SLOTS);
}

uint64_t size_of_each_object(const MDNode &mark)
{
    auto *size = mark.getNumOperands()
                     ? mdconst::dyn_extract_or_null<ConstantInt>(mark.getOperand(0))
                     : nullptr;
    return size ? size->getLimitedValue(UINT32_MAX) : 0;
}

bool needs_chain(const AllocaInst &alloca)
{
    if (!is_stack_object(alloca))
        return holds_gc_pointer(alloca.getAllocatedType()) &&
               (!alloca.isStaticAlloca() || runs_of(alloca).empty());
    uint64_t each = pinned_object_size(alloca);
    return !alloca.isStaticAlloca() ||
           (each && each != *alloca.getAllocationSize(alloca.getModule()->getDataLayout()));
}

bool has_slot_at(ArrayRef<Run> runs, int64_t offset)
{
    return any_of(runs, [&](const Run &run) {
        uint64_t distance = static_cast<uint64_t>(offset) - run.offset;
        return distance % run.stride == 0 && distance / run.stride < run.count;
    });
}

SmallVector<int64_t> slots_within(ArrayRef<Run> runs, int64_t start, uint64_t size)
{
    SmallVector<int64_t> slots;
    for (const Run &run : runs) {
        int64_t first = static_cast<int64_t>(run.offset) - start;
        auto stride = static_cast<int64_t>(run.stride), word = static_cast<int64_t>(WORD);
        for (int64_t i = first > -word ? 0 : (-word - first) / stride + 1;
             i < static_cast<int64_t>(run.count) && first + i * stride < static_cast<int64_t>(size);
             i++)
            slots.push_back(first + i * stride);
    }
    sort(slots);
    return slots;
}

/* If every word is a slot, the offset need not be known. */
bool are_slots_at(const Value *address, Type *type, const DataLayout &layout)
{
    APInt offset(layout.getIndexTypeSizeInBits(address->getType()), 0);
    const Value *start = address->stripAndAccumulateConstantOffsets(layout, offset, true);
    const Value *variable = start->stripInBoundsOffsets();
    Runs runs;
    uint64_t size = 0;
    if (const auto *alloca = dyn_cast<AllocaInst>(variable); alloca && !is_stack_object(*alloca)) {
        runs = runs_of(*alloca);
        size = runs.empty() ? 0 : alloca->getAllocationSize(layout)->getFixedValue();
    }
    Runs wanted = runs_of(type, layout);
    if (runs.empty() || wanted.empty() || variable != start)
        return !runs.empty() && count_slots(runs) * WORD == size;
    return all_of(slots_within(wanted, 0, layout.getTypeAllocSize(type)),
                  [&](int64_t slot) { return has_slot_at(runs, offset.getSExtValue() + slot); });
}

Value *Access::stored_value() const
{
    if (isa<StoreInst>(instruction))
        return instruction->getOperand(0);
    return isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)
               ? instruction->getOperand(instruction->getNumOperands() - 1)
               : nullptr;
}

static std::optional<Access> access_through(Use &use, std::optional<int64_t> offset)
{
    auto *user = cast<Instruction>(use.getUser());
    Access access = {user, &use, nullptr, offset, std::nullopt};
    if (auto *copy = dyn_cast<MemIntrinsic>(user)) {
        if (auto *length = dyn_cast<ConstantInt>(copy->getLength()))
            access.size = length->getLimitedValue(INT32_MAX);
        return access;
    }
    if (!isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(user) ||
        use.getOperandNo() != (isa<StoreInst>(user) ? 1 : 0))
        return std::nullopt;
    access.type = isa<LoadInst>(user) ? user->getType() : access.stored_value()->getType();
    TypeSize size = user->getModule()->getDataLayout().getTypeStoreSize(access.type);
    if (!size.isScalable())
        access.size = size.getFixedValue();
    return access;
}

MemoryUses::MemoryUses(Value &memory)
{
    SmallVector<std::pair<Value *, std::optional<int64_t>>> addresses = {{&memory, 0}};
    while (!addresses.empty()) {
        auto [address, offset] = addresses.pop_back_val();
        for (Use &use : address->uses()) {
            auto *user = cast<Instruction>(use.getUser());
            if (auto *inner = dyn_cast<GetElementPtrInst>(user)) {
                APInt step(64, 0);
                bool is_known =
                    offset &&
                    inner->accumulateConstantOffset(user->getModule()->getDataLayout(), step) &&
                    step.isSignedIntN(32);
                addresses.push_back(
                    {inner, is_known ? *offset + step.getSExtValue() : std::optional<int64_t>()});
            } else if (std::optional<Access> access = access_through(use, offset)) {
                accesses.push_back(*access);
            } else if (user->isLifetimeStartOrEnd()) {
                lifetime_markers.push_back(cast<IntrinsicInst>(user));
            } else if (!is_pin(user)) {
                escapes.push_back({&use, offset});
            }
        }
    }
}

Value *size_of(IRBuilder<> &builder, AllocaInst &alloca)
{
    uint64_t each = alloca.getModule()
                        ->getDataLayout()
                        .getTypeAllocSize(alloca.getAllocatedType())
                        .getKnownMinValue();
    return builder.CreateMul(builder.CreateZExtOrTrunc(alloca.getArraySize(), builder.getInt64Ty()),
                             builder.getInt64(each));
}

/* LLVM can promote slots that are stored one by one, but a memset is smaller for many. */
void clear(AllocaInst &alloca, ArrayRef<Run> runs, Instruction *place)
{
    constexpr uint64_t MOST_STORES = 64;
    IRBuilder<> builder(place);
    Type *type = alloca.getAllocatedType();
    if (runs.empty() || count_slots(runs) > MOST_STORES) {
        builder.CreateMemSet(&alloca, builder.getInt8(0), size_of(builder, alloca),
                             alloca.getAlign());
    } else if (is_gc_pointer(type) && !alloca.isArrayAllocation()) {
        builder.CreateAlignedStore(Constant::getNullValue(type), &alloca, alloca.getAlign());
    } else {
        for (int64_t slot : slots_within(runs, 0, INT64_MAX))
            builder.CreateAlignedStore(
                Constant::getNullValue(builder.getPtrTy(GC_ADDRESS_SPACE)),
                builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), &alloca, slot),
                commonAlignment(alloca.getAlign(), slot));
    }
}

void clear_at_each_start(AllocaInst &alloca, ArrayRef<Run> runs)
{
    SmallVector<Instruction *> places;
    for (IntrinsicInst *marker : MemoryUses(alloca).lifetime_markers) {
        if (marker->getIntrinsicID() == Intrinsic::lifetime_start)
            places.push_back(marker->getNextNode());
    }
    if (places.empty()) {
        for (places = {&alloca}; isa<AllocaInst>(places[0]);)
            places[0] = places[0]->getNextNode();
    }
    for (Instruction *place : places)
        clear(alloca, runs, place);
}

} // namespace stackmap
