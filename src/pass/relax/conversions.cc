/* Removes conversions that inlining has shown to be needless. */
#include "pass/ir/fences.h"
#include "pass/ir/liveness.h"
#include "pass/ir/placeholders.h"
#include "pass/relax/relax.h"

namespace stackmap
{
namespace
{

class Folder
{
  public:
    explicit Folder(Function &function) : function(function)
    {
    }

    Value *fold(CallInst &conversion);

  private:
    Function &function;
    std::optional<Liveness> known_liveness; /* Many functions never need it. */

    const Liveness &liveness();
};

const Liveness &Folder::liveness()
{
    return known_liveness ? *known_liveness : known_liveness.emplace(function);
}

/* Whether it is a GC pointer on every path. A load may have been moved above its test. */
bool needs_no_fence(const Value *pointer)
{
    if (const auto *load = dyn_cast<LoadInst>(pointer))
        return always_loads_gc_pointer(*load);
    return isa<CallBase>(pointer) && !isa<IntrinsicInst>(pointer);
}

/* A heap may be a static array, or lie at a fixed address, but nothing is mapped so near to 0. */
bool may_be_objects_address(const Value *constant)
{
    const auto *number = dyn_cast<ConstantInt>(constant);
    return !cast<Constant>(constant)->isNullValue() &&
           !(number && number->getValue().isSignedIntN(17));
}

Value *Folder::fold(CallInst &conversion)
{
    Value *source = source_of_conversion(&conversion);
    IRBuilder<> builder(&conversion);
    if (isa<Constant>(source))
        return is_conversion_to_gc(&conversion) && may_be_objects_address(source)
                   ? nullptr
                   : plain_cast(builder, source, conversion.getType());
    if (is_fence(&conversion))
        return needs_no_fence(source) || is_used_up_at_once(conversion, liveness()) ? source
                                                                                    : nullptr;

    /* From bits to a pointer and back. The other way round makes a new base, and must stay. */
    Value *original = source_of_conversion(source);
    if (original && is_conversion_from_gc(&conversion) && is_conversion_to_gc(source) &&
        original->getType() == conversion.getType() &&
        !liveness().crosses(conversion.getOperandUse(0)))
        return original;
    return nullptr;
}

} // namespace

bool fold_conversions(Function &function, FunctionAnalysisManager &)
{
    Folder folder(function);
    bool has_changed = false;
    for (CallInst *conversion : find_all<CallInst>(
             function, [](const CallInst &call) { return source_of_conversion(&call); })) {
        if (Value *folded = folder.fold(*conversion)) {
            conversion->replaceAllUsesWith(folded);
            conversion->eraseFromParent();
            has_changed = true;
        }
    }
    return has_changed;
}

} // namespace stackmap
