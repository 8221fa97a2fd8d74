#include "pass/ir/fences.h"

#include "pass/ir/placeholders.h"
#include "pass/ir/slots.h"

namespace stackmap
{

static Value *fence_members(IRBuilder<> &builder, Value *value)
{
    Type *type = value->getType();
    if (is_gc_pointer(type))
        return convert(builder, value, type);
    Value *whole = value;
    for (unsigned i = 0; i < count_members(type); i++) {
        if (holds_gc_pointer(ExtractValueInst::getIndexedType(type, i)))
            whole = builder.CreateInsertValue(
                whole, fence_members(builder, builder.CreateExtractValue(value, i)), i);
    }
    return whole;
}

void add_fence(LoadInst &load)
{
    SmallVector<Use *> uses(make_pointer_range(load.uses()));
    IRBuilder<> builder(load.getNextNode());
    Value *fenced = fence_members(builder, &load);
    for (Use *use : uses)
        use->set(fenced);
}

void add_fence(Use &use)
{
    IRBuilder<> builder(place_of(use));
    use = fence_members(builder, use);
}

bool always_loads_gc_pointer(const LoadInst &load)
{
    return load.isVolatile() || are_slots_at(load.getPointerOperand(), load.getType(),
                                             load.getModule()->getDataLayout());
}

/* No access or conversion crosses a safepoint. What is stored on the heap meets a fence if
 * reloaded. */
bool is_used_up_at_once(const Value &pointer, const Liveness &liveness)
{
    return all_of(pointer.uses(), [&](const Use &use) {
        const User *user = use.getUser();
        if (liveness.crosses(use))
            return false;
        if (const auto *store = dyn_cast<StoreInst>(user))
            return is_gc_pointer(store->getPointerOperandType());
        return isa<LoadInst, MemIntrinsic>(user) || source_of_conversion(user) ||
               (isa<GetElementPtrInst>(user) && is_used_up_at_once(*user, liveness));
    });
}

} // namespace stackmap
