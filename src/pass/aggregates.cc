/*
 * LLVM's rewrite sees no GC pointer inside a struct or array value. So each such value is taken
 * apart into its scalars where it is made, and put together again just before each use.
 */
#include "pass/steps.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{
namespace
{

using Scalars = SmallVector<Value *, 4>;
using Path = SmallVector<unsigned, 4>;

bool must_split(const Value *value)
{
    return value->getType()->isAggregateType() && holds_gc_pointer(value->getType());
}

void list_paths(Type *type, Path &path, SmallVectorImpl<Path> &paths)
{
    if (!type->isAggregateType()) {
        paths.push_back(path);
        return;
    }
    uint64_t count = type->isArrayTy() ? type->getArrayNumElements() : type->getNumContainedTypes();
    for (unsigned i = 0; i < count; i++) {
        path.push_back(i);
        list_paths(ExtractValueInst::getIndexedType(type, i), path, paths);
        path.pop_back();
    }
}

class Splitter
{
  public:
    void split_function(Function &function);

  private:
    std::map<Type *, SmallVector<Path>> known_paths;
    DenseMap<Value *, Scalars> known_scalars;
    SmallVector<PHINode *> phis;
    SmallVector<Instruction *> replaced;

    ArrayRef<Path> paths_of(Type *type);
    size_t first_scalar(Type *type, ArrayRef<unsigned> indices);
    Scalars scalars_of(Value *value, Instruction *place);
    Value *assemble(Type *type, ArrayRef<Value *> scalars, Instruction *place);
    void split_extraction(ExtractValueInst &extraction);
    bool split_in_place(Instruction &instruction);
    void split(Instruction &instruction);
    void fill(PHINode &phi);
};

/* The indices of each scalar, in order. */
ArrayRef<Path> Splitter::paths_of(Type *type)
{
    auto [entry, is_new] = known_paths.try_emplace(type);
    Path path;
    if (is_new)
        list_paths(type, path, entry->second);
    return entry->second;
}

size_t Splitter::first_scalar(Type *type, ArrayRef<unsigned> indices)
{
    ArrayRef<Path> paths = paths_of(type);
    return static_cast<size_t>(lower_bound(paths, Path(indices)) - paths.begin());
}

/* A value that was not split is taken apart at `place`. */
Scalars Splitter::scalars_of(Value *value, Instruction *place)
{
    if (auto known = known_scalars.find(value); known != known_scalars.end())
        return known->second;
    Scalars scalars;
    for (const Path &path : paths_of(value->getType()))
        scalars.push_back(path.empty() ? value
                                       : IRBuilder<>(place).CreateExtractValue(value, path));
    return scalars;
}

Value *Splitter::assemble(Type *type, ArrayRef<Value *> scalars, Instruction *place)
{
    Value *whole = PoisonValue::get(type);
    for (auto [path, scalar] : zip(paths_of(type), scalars))
        whole = path.empty() ? scalar : IRBuilder<>(place).CreateInsertValue(whole, scalar, path);
    return whole;
}

void Splitter::split_extraction(ExtractValueInst &extraction)
{
    Value *whole = extraction.getAggregateOperand();
    Scalars all = scalars_of(whole, &extraction);
    ArrayRef<Value *> part =
        ArrayRef(all).slice(first_scalar(whole->getType(), extraction.getIndices()),
                            paths_of(extraction.getType()).size());
    if (must_split(&extraction))
        known_scalars[&extraction] = Scalars(part);
    else
        extraction.replaceAllUsesWith(assemble(extraction.getType(), part, &extraction));
}

/* False unless the instruction only passes scalars on, and so can work on each singly. */
bool Splitter::split_in_place(Instruction &instruction)
{
    IRBuilder<> builder(&instruction);
    Type *type = instruction.getType();
    Scalars scalars;
    if (auto *insertion = dyn_cast<InsertValueInst>(&instruction)) {
        scalars = scalars_of(insertion->getAggregateOperand(), insertion);
        copy(scalars_of(insertion->getInsertedValueOperand(), insertion),
             scalars.begin() + first_scalar(type, insertion->getIndices()));
    } else if (auto *choice = dyn_cast<SelectInst>(&instruction)) {
        scalars = scalars_of(choice->getTrueValue(), choice);
        Scalars others = scalars_of(choice->getFalseValue(), choice);
        for (auto [scalar, other] : zip(scalars, others))
            scalar = builder.CreateSelect(choice->getCondition(), scalar, other);
    } else if (isa<FreezeInst>(instruction)) {
        for (Value *scalar : scalars_of(instruction.getOperand(0), &instruction))
            scalars.push_back(builder.CreateFreeze(scalar));
    } else if (auto *phi = dyn_cast<PHINode>(&instruction)) {
        for (const Path &path : paths_of(type))
            scalars.push_back(builder.CreatePHI(ExtractValueInst::getIndexedType(type, path),
                                                phi->getNumIncomingValues()));
        phis.push_back(phi);
    } else {
        return false;
    }
    known_scalars[&instruction] = scalars;
    return true;
}

void Splitter::split(Instruction &instruction)
{
    auto *extraction = dyn_cast<ExtractValueInst>(&instruction);
    if (extraction && must_split(extraction->getAggregateOperand())) {
        split_extraction(*extraction);
        replaced.push_back(extraction);
        return;
    }
    if (must_split(&instruction) && split_in_place(instruction)) {
        replaced.push_back(&instruction);
        return;
    }
    for (Use &operand : instruction.operands()) {
        if (auto known = known_scalars.find(operand); known != known_scalars.end())
            operand = assemble(operand->getType(), known->second, &instruction);
    }
    /* Nothing may come between a tail call and its return. */
    auto *call = dyn_cast<CallBase>(&instruction);
    if (!must_split(&instruction) || (call && is_guaranteed_tail_call(*call)))
        return;
    auto *invoke = dyn_cast<InvokeInst>(&instruction);
    Scalars scalars = scalars_of(&instruction, invoke ? &invoke->getNormalDest()->front()
                                                      : instruction.getNextNode());
    known_scalars[&instruction] = scalars;
}

void Splitter::fill(PHINode &phi)
{
    for (auto [value, block] : zip(phi.incoming_values(), phi.blocks())) {
        Scalars incoming = scalars_of(value, block->getTerminator());
        for (auto [scalar, from] : zip(known_scalars[&phi], incoming))
            cast<PHINode>(scalar)->addIncoming(from, block);
    }
}

/* In this order each value is split before its uses, except for those in a phi. */
void Splitter::split_function(Function &function)
{
    for (BasicBlock &block : make_early_inc_range(function)) {
        if (auto *invoke = dyn_cast<InvokeInst>(block.getTerminator());
            invoke && must_split(invoke))
            give_own_normal_block(*invoke);
    }
    SmallVector<Instruction *> in_order;
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function))
        append_range(in_order, make_pointer_range(*block));
    for (Argument &argument : function.args()) {
        if (must_split(&argument)) {
            Scalars scalars = scalars_of(&argument, in_order.front());
            known_scalars[&argument] = scalars;
        }
    }
    for (Instruction *instruction : in_order)
        split(*instruction);
    for (PHINode *phi : phis)
        fill(*phi);

    SmallVector<WeakTrackingVH> perhaps_unused;
    for (auto &[whole, scalars] : known_scalars)
        perhaps_unused.append(scalars.begin(), scalars.end());
    for (Instruction *instruction : replaced) {
        instruction->replaceAllUsesWith(PoisonValue::get(instruction->getType()));
        instruction->eraseFromParent();
    }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(perhaps_unused);
}

} // namespace

/* Code that must follow an invoke at once can then stand first in that block. */
void give_own_normal_block(InvokeInst &invoke)
{
    if (invoke.getNormalDest()->getUniquePredecessor())
        FoldSingleEntryPHINodes(invoke.getNormalDest());
    else
        SplitCriticalEdge(&invoke, 0);
}

/* The optimiser would join a whole struct's load and store into a memcpy, even across a call. */
void split_stores(Function &function)
{
    const DataLayout &layout = function.getParent()->getDataLayout();
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        auto *store = dyn_cast<StoreInst>(&instruction);
        Value *whole = store ? store->getValueOperand() : nullptr;
        if (!whole || !must_split(whole) || isa<Constant>(whole) || !store->isSimple())
            continue;
        IRBuilder<> builder(store);
        Path start;
        SmallVector<Path> paths;
        list_paths(whole->getType(), start, paths);
        for (const Path &path : paths) {
            SmallVector<Value *> indices = {builder.getInt32(0)};
            for (unsigned index : path)
                indices.push_back(builder.getInt32(index));
            builder.CreateAlignedStore(
                builder.CreateExtractValue(whole, path),
                builder.CreateGEP(whole->getType(), store->getPointerOperand(), indices),
                commonAlignment(store->getAlign(),
                                layout.getIndexedOffsetInType(whole->getType(), indices)));
        }
        store->eraseFromParent();
    }
}

void split_aggregates(Function &function)
{
    if (any_of(make_pointer_range(function.args()), must_split) ||
        any_of(make_pointer_range(instructions(function)), must_split))
        Splitter().split_function(function);
}

} // namespace stackmap
