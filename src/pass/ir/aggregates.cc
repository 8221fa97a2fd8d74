#include "pass/ir/aggregates.h"

#include "pass/ir/liveness.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>

namespace stackmap
{
namespace
{

/* A *piece* is a GC pointer, or a member that holds none, however large. */
using Pieces = SmallVector<Value *, 4>;
using Path = SmallVector<unsigned, 4>;

bool has_pieces(const Type *type)
{
    return type->isAggregateType() && holds_gc_pointer(type);
}

bool must_split(const Value *value)
{
    return has_pieces(value->getType());
}

void list_paths(Type *type, Path &path, SmallVectorImpl<Path> &paths)
{
    if (!has_pieces(type)) {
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
    /* Where some indices lead: to pieces from `first` on, or further, into that one piece. */
    struct Member {
        size_t first;
        ArrayRef<unsigned> further;
    };

    const Liveness liveness;
    std::map<Type *, SmallVector<Path>> known_paths;
    DenseMap<Value *, Pieces> known_pieces;
    SmallVector<PHINode *> phis;
    SmallSetVector<Instruction *, 16> replaced;

    ArrayRef<Path> paths_of(Type *type);
    Member find_member(Type *type, ArrayRef<unsigned> indices);
    Pieces pieces_of(Value *value, IRBuilder<> &builder);
    Value *assemble(Type *type, ArrayRef<Value *> pieces, IRBuilder<> &builder);
    void split_extraction(ExtractValueInst &extraction);
    Pieces split_insertion(InsertValueInst &insertion);
    std::optional<Pieces> split_merge(Instruction &instruction);
    void split(Instruction &instruction);
    void fill(PHINode &phi);
};

/* The indices of each piece, in order. */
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
           has_pieces(ExtractValueInst::getIndexedType(type, indices.take_front(depth))))
        depth++;
    ArrayRef<Path> paths = paths_of(type);
    auto first = lower_bound(paths, Path(indices.take_front(depth))) - paths.begin();
    return {static_cast<size_t>(first), indices.drop_front(depth)};
}

/* A call's or a load's result is taken apart at once, before any safepoint. */
Pieces Splitter::pieces_of(Value *value, IRBuilder<> &builder)
{
    if (!must_split(value))
        return {value};
    if (auto known = known_pieces.find(value); known != known_pieces.end())
        return known->second;
    IRBuilder<> after(isa<Constant>(value) ? &*builder.GetInsertPoint() : place_after(*value));
    Pieces pieces;
    for (const Path &path : paths_of(value->getType()))
        pieces.push_back(after.CreateExtractValue(value, path));
    return known_pieces[value] = pieces;
}

Value *Splitter::assemble(Type *type, ArrayRef<Value *> pieces, IRBuilder<> &builder)
{
    Value *whole = PoisonValue::get(type);
    for (auto [path, piece] : zip(paths_of(type), pieces))
        whole = builder.CreateInsertValue(whole, piece, path);
    return whole;
}

void Splitter::split_extraction(ExtractValueInst &extraction)
{
    IRBuilder<> builder(&extraction);
    Value *whole = extraction.getAggregateOperand();
    Pieces all = pieces_of(whole, builder);
    auto [first, further] = find_member(whole->getType(), extraction.getIndices());
    if (must_split(&extraction))
        known_pieces[&extraction] =
            Pieces(ArrayRef(all).slice(first, paths_of(extraction.getType()).size()));
    else
        extraction.replaceAllUsesWith(
            further.empty() ? all[first] : builder.CreateExtractValue(all[first], further));
}

Pieces Splitter::split_insertion(InsertValueInst &insertion)
{
    IRBuilder<> builder(&insertion);
    Pieces all = pieces_of(insertion.getAggregateOperand(), builder);
    Value *member = insertion.getInsertedValueOperand();
    auto [first, further] = find_member(insertion.getType(), insertion.getIndices());
    if (further.empty())
        copy(pieces_of(member, builder), all.begin() + first);
    else
        all[first] = builder.CreateInsertValue(all[first], member, further);
    return all;
}

/* Nothing, unless the instruction only passes pieces on, and so can work on each singly. */
std::optional<Pieces> Splitter::split_merge(Instruction &instruction)
{
    IRBuilder<> builder(&instruction);
    Pieces pieces;
    if (auto *insertion = dyn_cast<InsertValueInst>(&instruction))
        return split_insertion(*insertion);
    if (auto *choice = dyn_cast<SelectInst>(&instruction)) {
        pieces = pieces_of(choice->getTrueValue(), builder);
        Pieces others = pieces_of(choice->getFalseValue(), builder);
        for (auto [piece, other] : zip(pieces, others))
            piece = builder.CreateSelect(choice->getCondition(), piece, other);
    } else if (isa<FreezeInst>(instruction)) {
        for (Value *piece : pieces_of(instruction.getOperand(0), builder))
            pieces.push_back(builder.CreateFreeze(piece));
    } else if (auto *phi = dyn_cast<PHINode>(&instruction)) {
        for (const Path &path : paths_of(phi->getType()))
            pieces.push_back(
                builder.CreatePHI(ExtractValueInst::getIndexedType(phi->getType(), path),
                                  phi->getNumIncomingValues()));
        phis.push_back(phi);
    } else {
        return std::nullopt;
    }
    return pieces;
}

void Splitter::split(Instruction &instruction)
{
    auto *extraction = dyn_cast<ExtractValueInst>(&instruction);
    if (extraction && must_split(extraction->getAggregateOperand())) {
        split_extraction(*extraction);
        replaced.insert(extraction);
    } else if (auto pieces = must_split(&instruction) ? split_merge(instruction) : std::nullopt) {
        known_pieces[&instruction] = *pieces;
        replaced.insert(&instruction);
    } else {
        IRBuilder<> builder(&instruction);
        for (Use &operand : instruction.operands()) {
            if (must_split(operand) &&
                (replaced.count(dyn_cast<Instruction>(operand)) || liveness.crosses(operand)))
                operand = assemble(operand->getType(), pieces_of(operand, builder), builder);
        }
    }
}

void Splitter::fill(PHINode &phi)
{
    for (auto [value, block] : zip(phi.incoming_values(), phi.blocks())) {
        IRBuilder<> builder(block->getTerminator());
        Pieces incoming = pieces_of(value, builder);
        for (auto [piece, from] : zip(known_pieces[&phi], incoming))
            cast<PHINode>(piece)->addIncoming(from, block);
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
    for (auto &[whole, pieces] : known_pieces)
        perhaps_unused.append(pieces.begin(), pieces.end());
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
