#include "pass/ir/bases.h"

#include "pass/ir/placeholders.h"

#include <llvm/ADT/PostOrderIterator.h>

namespace stackmap
{

/* A constant may be a field's offset from null, which no collector would understand. */
static bool never_moves(const Value *pointer)
{
    if (const auto *argument = dyn_cast<Argument>(pointer))
        return argument->hasByValAttr();
    const auto *call = dyn_cast<CallInst>(pointer);
    return isa<Constant>(pointer) || (call && call->hasFnAttr(COPY_OF_BYVAL));
}

/* A merge of bases alone is a base itself. A tagged module's immediate counts as a base. */
void Bases::find_derived(Function &function)
{
    bool is_tagged = has_tagged_values(*function.getParent());
    auto is_odd_constant = [&](const Value *operand) {
        const auto *constant = dyn_cast<Constant>(operand);
        return constant && is_gc_pointer(constant->getType()) && !constant->isNullValue() &&
               !(is_tagged && Operator::getOpcode(constant) == Instruction::IntToPtr);
    };
    SmallSetVector<Value *, 32> derived;
    for (Value *pointer : gc_pointers_of(function)) {
        if (isa<GetElementPtrInst>(pointer) || never_moves(pointer) ||
            (merges_pointers(pointer) && any_of(cast<User>(pointer)->operands(), is_odd_constant)))
            derived.insert(pointer);
    }
    for (size_t i = 0; i < derived.size(); i++) {
        bases_of_derived[derived[i]] = Constant::getNullValue(derived[i]->getType());
        for (User *user : derived[i]->users()) {
            if (is_gc_pointer(user->getType()) && merges_pointers(user))
                derived.insert(user);
        }
    }
}

Value *Bases::of(Value *pointer) const
{
    if (isa<Constant>(pointer))
        return Constant::getNullValue(pointer->getType());
    auto found = bases_of_derived.find(pointer);
    return found == bases_of_derived.end() ? pointer : static_cast<Value *>(found->second);
}

void Bases::take_bases(Instruction &merge, const Instruction &original) const
{
    for (const Use &operand : original.operands()) {
        if (is_gc_pointer(operand->getType()))
            merge.setOperand(operand.getOperandNo(), of(operand));
    }
}

Value *Bases::make_base(Instruction &derived)
{
    IRBuilder<> builder(&derived);
    if (isa<FreezeInst>(derived))
        return of(derived.getOperand(0));
    if (!isa<GetElementPtrInst>(derived)) {
        Instruction *merge = builder.Insert(derived.clone(), derived.getName() + ".base");
        added.emplace_back(merge);
        return merge;
    }
    Value *base = of(derived.getOperand(0));
    if (base->getType() == derived.getType())
        return base;
    Value *splat =
        builder.CreateVectorSplat(cast<VectorType>(derived.getType())->getElementCount(), base);
    if (auto *shuffle = dyn_cast<Instruction>(splat))
        added.append({shuffle, shuffle->getOperand(0)});
    return splat;
}

/* The one value that a merge can give, or null. */
static Value *only_result(Instruction &merge)
{
    Value *only = nullptr;
    for (Value *operand : merge.operands()) {
        if (!is_gc_pointer(operand->getType()) || operand == &merge)
            continue;
        if (only && only != operand)
            return nullptr;
        only = operand;
    }
    if (isa_and_nonnull<Constant>(only))
        return Constant::getNullValue(merge.getType());
    return isa<PHINode, SelectInst>(merge) ? only : nullptr;
}

/* A cursor that goes round a loop has one base throughout. */
void Bases::simplify_merges()
{
    SmallPtrSet<Value *, 32> own(added.begin(), added.end());
    SmallVector<WeakVH> work(added);
    while (!work.empty()) {
        auto *merge = cast_or_null<Instruction>(work.pop_back_val());
        Value *only = merge ? only_result(*merge) : nullptr;
        if (!only)
            continue;
        for (User *user : merge->users()) {
            if (own.count(user))
                work.emplace_back(user);
        }
        merge->replaceAllUsesWith(only);
        merge->eraseFromParent();
    }
}

Bases::Bases(Function &function)
{
    find_derived(function);
    SmallVector<Instruction *> in_order;
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
        for (Instruction &instruction : *block) {
            if (bases_of_derived.count(&instruction) && !never_moves(&instruction))
                in_order.push_back(&instruction);
        }
    }
    for (Instruction *derived : in_order)
        bases_of_derived[derived] = make_base(*derived);
    for (Instruction *derived : in_order) {
        if (!isa<GetElementPtrInst, FreezeInst>(derived))
            take_bases(*cast<Instruction>(of(derived)), *derived);
    }
    simplify_merges();
}

/* Phis can use each other in a circle, so this starts from the uses by other code. */
Bases::~Bases()
{
    erase_if(added, [](const WeakVH &merge) { return !merge; });
    SmallPtrSet<Value *, 32> unused(added.begin(), added.end());
    SmallVector<Value *> used;
    for (Value *merge : added) {
        if (any_of(merge->users(), [&](User *user) { return !unused.count(user); }))
            used.push_back(merge);
    }
    while (!used.empty()) {
        if (Value *merge = used.pop_back_val(); unused.erase(merge))
            append_range(used, cast<User>(merge)->operand_values());
    }
    for (Value *merge : unused)
        cast<User>(merge)->dropAllReferences();
    for (Value *merge : unused)
        cast<Instruction>(merge)->eraseFromParent();
}

Value *distance_from(IRBuilder<> &builder, Value *base, Value *derived)
{
    Type *bits = derived->getType()->getWithNewType(builder.getInt64Ty());
    Value *address = convert(builder, derived, bits);
    return builder.CreateSub(address, convert(builder, base, bits));
}

} // namespace stackmap
