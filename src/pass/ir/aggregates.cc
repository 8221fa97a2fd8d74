#include "pass/ir/aggregates.h"

#include "pass/ir/liveness.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>

namespace stackmap
{
namespace
{

/* A *part* is a GC pointer, or a member that holds none, however large. */
using Parts = SmallVector<Value *, 4>;
using Path = SmallVector<unsigned, 4>;

bool has_parts(const Type *type)
{
    return type->isAggregateType() && holds_gc_pointer(type);
}

bool must_split(const Value *value)
{
    return has_parts(value->getType());
}

void list_paths(Type *type, Path &path, SmallVectorImpl<Path> &paths)
{
    if (!has_parts(type)) {
        paths.push_back(path);
        return;
    }
    for (unsigned i = 0; i < count_members(type); i++) {
        path.push_back(i);
        list_paths(ExtractValueInst::getIndexedType(type, i), path, paths);
        path.pop_back();
    }
}

class Splitter
{
  public:
    explicit Splitter(Function &function) : liveness(function)
    {
    }

    void split_function(Function &function);

  private:
    /* Where some indices lead: to parts from `first` on, or further, into that one part. */
    struct Member {
        size_t first;
        ArrayRef<unsigned> further;
    };

    const Liveness liveness;
    std::map<Type *, SmallVector<Path>> known_paths;
    DenseMap<Value *, Parts> known_parts;
    SmallVector<PHINode *> phis;
    SmallSetVector<Instruction *, 16> replaced;

    ArrayRef<Path> paths_of(Type *type);
    Member find_member(Type *type, ArrayRef<unsigned> indices);
    Parts parts_of(Value *value, IRBuilder<> &builder);
    Value *assemble(Type *type, ArrayRef<Value *> parts, IRBuilder<> &builder);
    void split_extraction(ExtractValueInst &extraction);
    Parts split_insertion(InsertValueInst &insertion);
    std::optional<Parts> split_merge(Instruction &instruction);
    void split(Instruction &instruction);
    void fill(PHINode &phi);
};

/* The indices of each part, in order. */
ArrayRef<Path> Splitter::paths_of(Type *type)
{
    auto [entry, is_new] = known_paths.try_emplace(type);
    Path path;
    if (is_new)
        list_paths(type, path, entry->second);
    return entry->second;
}

Splitter::Member Splitter::find_member(Type *type, ArrayRef<unsigned> indices)
{
    size_t depth = 0;
    while (depth < indices.size() &&
           has_parts(ExtractValueInst::getIndexedType(type, indices.take_front(depth))))
        depth++;
    ArrayRef<Path> paths = paths_of(type);
    auto first = lower_bound(paths, Path(indices.take_front(depth))) - paths.begin();
    return {static_cast<size_t>(first), indices.drop_front(depth)};
}

/* A call's or a load's result is taken apart at once, before any safepoint. */
Parts Splitter::parts_of(Value *value, IRBuilder<> &builder)
{
    if (!must_split(value))
        return {value};
    if (auto known = known_parts.find(value); known != known_parts.end())
        return known->second;
    IRBuilder<> after(isa<Constant>(value) ? &*builder.GetInsertPoint() : place_after(*value));
    Parts parts;
    for (const Path &path : paths_of(value->getType()))
        parts.push_back(after.CreateExtractValue(value, path));
    return known_parts[value] = parts;
}

Value *Splitter::assemble(Type *type, ArrayRef<Value *> parts, IRBuilder<> &builder)
{
    Value *whole = PoisonValue::get(type);
    for (auto [path, part] : zip(paths_of(type), parts))
        whole = builder.CreateInsertValue(whole, part, path);
    return whole;
}

void Splitter::split_extraction(ExtractValueInst &extraction)
{
    IRBuilder<> builder(&extraction);
    Value *whole = extraction.getAggregateOperand();
    Parts all = parts_of(whole, builder);
    auto [first, further] = find_member(whole->getType(), extraction.getIndices());
    if (must_split(&extraction))
        known_parts[&extraction] =
            Parts(ArrayRef(all).slice(first, paths_of(extraction.getType()).size()));
    else
        extraction.replaceAllUsesWith(
            further.empty() ? all[first] : builder.CreateExtractValue(all[first], further));
}

Parts Splitter::split_insertion(InsertValueInst &insertion)
{
    IRBuilder<> builder(&insertion);
    Parts all = parts_of(insertion.getAggregateOperand(), builder);
    Value *member = insertion.getInsertedValueOperand();
    auto [first, further] = find_member(insertion.getType(), insertion.getIndices());
    if (further.empty())
        copy(parts_of(member, builder), all.begin() + first);
    else
        all[first] = builder.CreateInsertValue(all[first], member, further);
    return all;
}

/* Nothing, unless the instruction only passes parts on, and so can work on each singly. */
std::optional<Parts> Splitter::split_merge(Instruction &instruction)
{
    IRBuilder<> builder(&instruction);
    Parts parts;
    if (auto *insertion = dyn_cast<InsertValueInst>(&instruction))
        return split_insertion(*insertion);
    if (auto *choice = dyn_cast<SelectInst>(&instruction)) {
        parts = parts_of(choice->getTrueValue(), builder);
        Parts others = parts_of(choice->getFalseValue(), builder);
        for (auto [part, other] : zip(parts, others))
            part = builder.CreateSelect(choice->getCondition(), part, other);
    } else if (isa<FreezeInst>(instruction)) {
        for (Value *part : parts_of(instruction.getOperand(0), builder))
            parts.push_back(builder.CreateFreeze(part));
    } else if (auto *phi = dyn_cast<PHINode>(&instruction)) {
        for (const Path &path : paths_of(phi->getType()))
            parts.push_back(
                builder.CreatePHI(ExtractValueInst::getIndexedType(phi->getType(), path),
                                  phi->getNumIncomingValues()));
        phis.push_back(phi);
    } else {
        return std::nullopt;
    }
    return parts;
}

void Splitter::split(Instruction &instruction)
{
    auto *extraction = dyn_cast<ExtractValueInst>(&instruction);
    if (extraction && must_split(extraction->getAggregateOperand())) {
        split_extraction(*extraction);
        replaced.insert(extraction);
    } else if (auto parts = must_split(&instruction) ? split_merge(instruction) : std::nullopt) {
        known_parts[&instruction] = *parts;
        replaced.insert(&instruction);
    } else {
        IRBuilder<> builder(&instruction);
        for (Use &operand : instruction.operands()) {
            if (must_split(operand) &&
                (replaced.count(dyn_cast<Instruction>(operand)) || liveness.crosses(operand)))
                operand = assemble(operand->getType(), parts_of(operand, builder), builder);
        }
    }
}

void Splitter::fill(PHINode &phi)
{
    for (auto [value, block] : zip(phi.incoming_values(), phi.blocks())) {
        IRBuilder<> builder(block->getTerminator());
        Parts incoming = parts_of(value, builder);
        for (auto [part, from] : zip(known_parts[&phi], incoming))
            cast<PHINode>(part)->addIncoming(from, block);
    }
}

/* In this order each value is split before its uses, except for those in a phi. */
void Splitter::split_function(Function &function)
{
    SmallVector<Instruction *> in_order;
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function))
        append_range(in_order, make_pointer_range(*block));
    for (Instruction *instruction : in_order)
        split(*instruction);
    for (PHINode *phi : phis)
        fill(*phi);

    SmallVector<WeakTrackingVH> perhaps_unused;
    for (auto &[whole, parts] : known_parts)
        perhaps_unused.append(parts.begin(), parts.end());
    for (Instruction *instruction : replaced) {
        instruction->replaceAllUsesWith(PoisonValue::get(instruction->getType()));
        instruction->eraseFromParent();
    }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(perhaps_unused);
}

} // namespace

void split_aggregates(Function &function)
{
    auto has_aggregate = [](const Instruction &instruction) {
        return any_of(instruction.operands(), must_split) || must_split(&instruction);
    };
    if (none_of(instructions(function), has_aggregate))
        return;
    for (InvokeInst *invoke : find_all<InvokeInst>(function)) {
        if (must_split(invoke))
            give_own_normal_block(*invoke);
    }
    Splitter(function).split_function(function);
}

} // namespace stackmap
