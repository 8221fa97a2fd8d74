#include "pass/ir/promotion.h"

#include "pass/ir/fences.h"
#include "pass/ir/placeholders.h"
#include "pass/ir/slots.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Scalar/SROA.h>

namespace stackmap
{

namespace
{

constexpr uint64_t MOST_PROMOTED_SLOTS = 64;

bool is_gc_access(const Access &access)
{
    return access.type && holds_gc_pointer(access.type);
}

bool has_vector(const Type *type)
{
    return type->isVectorTy() || (type->isAggregateType() && any_of(type->subtypes(), has_vector));
}

/* One alloca, and how to give every access to its slots the type of a GC pointer. */
class Local
{
  public:
    Local(AllocaInst &memory, bool is_checked);

    bool can_be_promoted() const;
    void give_types() const;

  private:
    AllocaInst &memory;
    const DataLayout &layout;
    const bool is_checked;
    const MemoryUses uses;
    Runs runs;
    const bool is_typed; /* If not, `runs` has the places where GC pointers are loaded or stored. */

    SmallVector<int64_t> slots_in(const Access &access) const;
    bool has_right_type(const Access &access) const;
    bool can_give_type(const Access &access) const;
    void retype_word(Instruction &access) const;
    void split_copy(MemIntrinsic &copy, ArrayRef<int64_t> slots, uint64_t size) const;
};

Local::Local(AllocaInst &memory, bool is_checked)
    : memory(memory), layout(memory.getModule()->getDataLayout()), is_checked(is_checked),
      uses(memory), runs(runs_of(memory)), is_typed(holds_gc_pointer(memory.getAllocatedType()))
{
    for (const Access &access : uses.accesses) {
        if (is_typed || !is_gc_access(access) || !access.offset || !access.size)
            continue;
        for (int64_t slot : slots_within(runs_of(access.type, layout), 0, *access.size)) {
            if (runs.size() <= MOST_PROMOTED_SLOTS && !has_slot_at(runs, *access.offset + slot))
                runs.push_back({static_cast<uint64_t>(*access.offset + slot), 1, WORD});
        }
    }
}

SmallVector<int64_t> Local::slots_in(const Access &access) const
{
    return slots_within(runs, *access.offset, *access.size);
}

/* Given a vector and its lanes, LLVM may leave an alloca of bytes. */
bool Local::has_right_type(const Access &access) const
{
    SmallVector<int64_t> slots = slots_in(access);
    if (!access.type)
        return slots.empty();
    return slots == slots_within(runs_of(access.type, layout), 0, *access.size) &&
           (slots.empty() || !has_vector(access.type) || access.type == memory.getAllocatedType());
}

/* Only the alloca's type can vouch that copied bytes are always a GC pointer. */
bool Local::can_give_type(const Access &access) const
{
    SmallVector<int64_t> slots = slots_in(access);
    if (slots.empty() || slots.front() < 0 ||
        static_cast<uint64_t>(slots.back()) + WORD > *access.size)
        return false;
    if (const auto *fill = dyn_cast<MemSetInst>(access.instruction))
        return isa<Constant>(fill->getValue()) && cast<Constant>(fill->getValue())->isNullValue();
    if (const auto *copy = dyn_cast<MemTransferInst>(access.instruction))
        return is_typed && getUnderlyingObject(copy->getRawSource(), 0) !=
                               getUnderlyingObject(copy->getRawDest(), 0);
    return is_typed && *access.size == WORD && access.type->isIntOrPtrTy() &&
           (is_checked || isa_and_nonnull<Constant>(access.stored_value()));
}

bool Local::can_be_promoted() const
{
    if (!uses.escapes.empty() || is_stack_object(memory))
        return false;
    if (!is_typed && none_of(uses.accesses, is_gc_access))
        return true;
    return !runs.empty() && count_slots(runs) <= MOST_PROMOTED_SLOTS && memory.isStaticAlloca() &&
           all_of(uses.accesses, [&](const Access &access) {
               return access.offset && access.size && !access.instruction->isVolatile() &&
                      !isa<AtomicRMWInst, AtomicCmpXchgInst>(access.instruction) &&
                      (has_right_type(access) || can_give_type(access));
           });
}

void Local::retype_word(Instruction &access) const
{
    IRBuilder<> builder(&access);
    Type *pointer = builder.getPtrTy(GC_ADDRESS_SPACE);
    if (isa<StoreInst>(access)) {
        access.setOperand(0, convert(builder, access.getOperand(0), pointer));
        return;
    }
    Value *loaded =
        builder.CreateAlignedLoad(pointer, access.getOperand(0), getLoadStoreAlignment(&access));
    replace_instruction(access, convert(builder, loaded, access.getType()));
}

/* Each slot gets a load and a store, and the bytes between are copied as before. */
void Local::split_copy(MemIntrinsic &copy, ArrayRef<int64_t> slots, uint64_t size) const
{
    IRBuilder<> builder(&copy);
    auto *transfer = dyn_cast<MemTransferInst>(&copy);
    auto copy_part = [&](uint64_t start, uint64_t end, bool is_slot) {
        auto part_of = [&](Value *whole) {
            return builder.CreateConstGEP1_64(builder.getInt8Ty(), whole, start);
        };
        Type *pointer = builder.getPtrTy(GC_ADDRESS_SPACE);
        Value *to = part_of(copy.getRawDest());
        Align to_align = commonAlignment(copy.getDestAlign().valueOrOne(), start);
        if (!transfer && is_slot)
            builder.CreateAlignedStore(Constant::getNullValue(pointer), to, to_align);
        else if (!transfer)
            builder.CreateMemSet(to, builder.getInt8(0), end - start, to_align);
        if (!transfer)
            return;
        Value *from = part_of(transfer->getRawSource());
        Align from_align = commonAlignment(transfer->getSourceAlign().valueOrOne(), start);
        if (!is_slot) {
            builder.CreateMemCpy(to, to_align, from, from_align, end - start);
            return;
        }
        LoadInst *loaded = builder.CreateAlignedLoad(pointer, from, from_align);
        builder.CreateAlignedStore(loaded, to, to_align);
        if (is_checked && !always_loads_gc_pointer(*loaded))
            add_fence(*loaded);
    };
    uint64_t done = 0;
    for (uint64_t slot : slots) {
        if (slot > done)
            copy_part(done, slot, false);
        copy_part(slot, done = slot + WORD, true);
    }
    if (size > done)
        copy_part(done, size, false);
    copy.eraseFromParent();
}

void Local::give_types() const
{
    for (const Access &access : uses.accesses) {
        if (runs.empty() || has_right_type(access))
            continue;
        if (access.type)
            retype_word(*access.instruction);
        else
            split_copy(*cast<MemIntrinsic>(access.instruction), slots_in(access), *access.size);
    }
}

SmallVector<AllocaInst *> entry_allocas(Function &function)
{
    SmallVector<AllocaInst *> allocas;
    for (Instruction &instruction : function.getEntryBlock()) {
        if (auto *alloca = dyn_cast<AllocaInst>(&instruction))
            allocas.push_back(alloca);
    }
    return allocas;
}

bool is_typed(const AllocaInst *alloca)
{
    return holds_gc_pointer(alloca->getAllocatedType());
}

/* Those with slots come first, since a copy from one shows where another holds GC pointers. */
bool unpin_what_can_be_promoted(Function &function, bool is_checked)
{
    SmallVector<AllocaInst *> all = entry_allocas(function);
    SmallVector<AllocaInst *> allocas(make_filter_range(all, is_typed));
    copy_if(all, std::back_inserter(allocas), std::not_fn(is_typed));
    bool has_unpinned = false;
    for (AllocaInst *alloca : allocas) {
        if (!is_pinned(*alloca) || (is_checked && !is_typed(alloca)))
            continue;
        if (Local local(*alloca, is_checked); local.can_be_promoted()) {
            local.give_types();
            unpin(*alloca);
            has_unpinned = true;
        }
    }
    return has_unpinned;
}

/* A promoted local may have held another's address, so this goes on while it gets anywhere. */
bool promote(Function &function, FunctionAnalysisManager &analyses, bool is_checked)
{
    bool has_changed = false;
    for (; unpin_what_can_be_promoted(function, is_checked); has_changed = true) {
        analyses.invalidate(function, PreservedAnalyses::none());
        SROAPass(SROAOptions::PreserveCFG).run(function, analyses);
        analyses.invalidate(function, PreservedAnalyses::none());
    }
    for (AllocaInst *alloca : has_changed ? entry_allocas(function) : SmallVector<AllocaInst *>()) {
        if (is_typed(alloca))
            pin(*alloca);
    }
    return has_changed;
}

} // namespace

/* Any alloca may turn out to hold a GC pointer, so each is pinned until its uses are known. */
void promote_written_locals(Function &function, FunctionAnalysisManager &analyses)
{
    for (AllocaInst *alloca : entry_allocas(function))
        pin(*alloca);
    promote(function, analyses, false);
    for (AllocaInst *alloca : entry_allocas(function)) {
        if (!is_typed(alloca) && !is_stack_object(*alloca))
            unpin(*alloca);
    }
}

bool promote_checked_locals(Function &function, FunctionAnalysisManager &analyses)
{
    return promote(function, analyses, true);
}

} // namespace stackmap
