/*
 * A conversion keeps a loop from being vectorised. But in a loop with no safepoint, a tagged value
 * can be loaded, carried round and stored as an integer, and so needs none.
 */
#include "pass/ir/placeholders.h"
#include "pass/relax/relax.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace stackmap
{

static bool is_conversion_to_word(const Value *value)
{
    return value->getType()->isIntegerTy(64) && is_conversion_from_gc(value);
}

static Value *word_converted_by(const Value *value, const Loop &loop)
{
    Value *word = is_conversion_to_gc(value) && loop.contains(cast<Instruction>(value))
                      ? source_of_conversion(value)
                      : nullptr;
    return word && word->getType()->isIntegerTy(64) ? word : nullptr;
}

static void replace_conversions_of(Instruction &pointer, Value *word)
{
    for (User *conversion : make_early_inc_range(pointer.users())) {
        conversion->replaceAllUsesWith(word);
        cast<Instruction>(conversion)->eraseFromParent();
    }
    pointer.eraseFromParent();
}

/* Every use outside the loop is by a phi, so these conversions all lie inside it. */
static bool is_only_converted(const Instruction &pointer)
{
    return is_gc_pointer(pointer.getType()) && all_of(pointer.users(), is_conversion_to_word);
}

static void load_as_word(LoadInst &load)
{
    IRBuilder<> builder(&load);
    LoadInst *word =
        builder.CreateAlignedLoad(builder.getInt64Ty(), load.getPointerOperand(), load.getAlign());
    word->setAAMetadata(load.getAAMetadata());
    replace_conversions_of(load, word);
}

static void carry_as_word(PHINode &phi, const Loop &loop)
{
    BasicBlock *entry = loop.getLoopPreheader(), *end = loop.getLoopLatch();
    Value *next = word_converted_by(phi.getIncomingValueForBlock(end), loop);
    if (!next)
        return;
    IRBuilder<> before(entry->getTerminator());
    PHINode *word = IRBuilder<>(&phi).CreatePHI(next->getType(), 2);
    word->addIncoming(convert(before, phi.getIncomingValueForBlock(entry), next->getType()), entry);
    word->addIncoming(next, end);
    replace_conversions_of(phi, word);
}

static void convert_after_loop(PHINode &result, const Loop &loop)
{
    if (!all_of(result.incoming_values(), [&](Value *one) { return word_converted_by(one, loop); }))
        return;
    IRBuilder<> builder(&result);
    PHINode *word = builder.CreatePHI(builder.getInt64Ty(), result.getNumIncomingValues());
    for (auto [value, block] : zip(result.incoming_values(), result.blocks()))
        word->addIncoming(word_converted_by(value, loop), block);
    builder.SetInsertPoint(place_after(result));
    replace_instruction(result, convert(builder, word, result.getType()));
}

static SmallVector<WeakVH> instructions_of(const Loop &loop)
{
    SmallVector<WeakVH> all;
    for (BasicBlock *block : loop.blocks()) {
        for (Instruction &instruction : *block)
            all.emplace_back(&instruction);
    }
    return all;
}

static void use_words_in(const Loop &loop)
{
    SmallVector<BasicBlock *> exits;
    loop.getUniqueExitBlocks(exits);
    for (BasicBlock *exit : exits) {
        for (PHINode &result : make_early_inc_range(exit->phis()))
            convert_after_loop(result, loop);
    }
    for (Value *value : instructions_of(loop)) {
        auto *load = dyn_cast_or_null<LoadInst>(value);
        auto *store = dyn_cast_or_null<StoreInst>(value);
        auto *phi = dyn_cast_or_null<PHINode>(value);
        if (load && load->isSimple() && is_only_converted(*load))
            load_as_word(*load);
        else if (Value *word = store ? word_converted_by(store->getValueOperand(), loop) : nullptr)
            store->setOperand(0, word);
        else if (phi && phi->getParent() == loop.getHeader() && is_only_converted(*phi))
            carry_as_word(*phi, loop);
    }
    for (Value *value : instructions_of(loop)) {
        if (value->use_empty() && source_of_conversion(value))
            cast<Instruction>(value)->eraseFromParent();
    }
}

bool keep_bits_as_integers(Function &function, FunctionAnalysisManager &analyses)
{
    auto &loops = analyses.getResult<LoopAnalysis>(function);
    auto &tree = analyses.getResult<DominatorTreeAnalysis>(function);
    bool has_changed = false;
    for (Loop *loop : loops.getLoopsInPreorder()) {
        auto has = [&](auto is_wanted) {
            return any_of(loop->blocks(),
                          [&](BasicBlock *block) { return any_of(*block, is_wanted); });
        };
        if (!loop->isInnermost() || has(is_safepoint) ||
            !has([](const Instruction &one) { return source_of_conversion(&one); }))
            continue;
        has_changed = true;
        simplifyLoop(loop, &tree, &loops, nullptr, nullptr, nullptr, false);
        formLCSSA(*loop, tree, &loops, nullptr);
        if (loop->isLoopSimplifyForm())
            use_words_in(*loop);
    }
    return has_changed;
}

} // namespace stackmap
