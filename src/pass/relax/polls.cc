/* Polls less often. Leaving a poll out is always safe, as long as every cycle keeps one. */
#include "pass/ir/placeholders.h"
#include "pass/relax/relax.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/LoopRotationUtils.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace stackmap
{

constexpr unsigned ROUNDS_BETWEEN_POLLS = 4096;

/* Inlining brings a callee's entry poll to where its caller has just polled. */
static void drop_repeated_polls(Function &function, const DominatorTree &tree,
                                const LoopInfo &loops)
{
    ReversePostOrderTraversal<const Function *> order(&function);
    if (containsIrreducibleCFG<const BasicBlock *>(order, loops))
        return;
    DenseMap<const BasicBlock *, const BasicBlock *> last_to_poll;
    for (const BasicBlock *block : order) {
        const DomTreeNode *before = tree[block]->getIDom();
        const BasicBlock *last = before ? last_to_poll[before->getBlock()] : nullptr;
        const Loop *loop = loops.getLoopFor(block);
        for (Instruction &poll : make_early_inc_range(*const_cast<BasicBlock *>(block))) {
            if (!is_poll(poll))
                continue;
            if (last && (!loop || loop->contains(last)))
                poll.eraseFromParent();
            else
                last = block;
        }
        last_to_poll[block] = last;
    }
}

/* A call can take long, and a volatile or atomic access may be waiting for another thread. */
static bool is_quick(const Instruction &instruction)
{
    if (!isa<CallBase>(instruction))
        return !instruction.isVolatile() && !instruction.isAtomic();
    const auto *copy = dyn_cast<MemIntrinsic>(&instruction);
    return copy ? isa<Constant>(copy->getLength())
                : !is_safepoint(instruction) &&
                      (isa<IntrinsicInst>(instruction) || is_placeholder(&instruction));
}

/* The loop's only safepoint, if that is a poll which comes before all else that matters. */
static Instruction *lone_poll(const Loop &loop)
{
    Instruction *first = &loop.getHeader()->front();
    while (!first->isTerminator() && !first->mayReadOrWriteMemory())
        first = first->getNextNode();
    auto is_in_the_way = [&](const Instruction &other) {
        return &other != first && !is_quick(other);
    };
    return is_poll(*first) &&
                   none_of(loop.blocks(),
                           [&](const BasicBlock *block) { return any_of(*block, is_in_the_way); })
               ? first
               : nullptr;
}

static bool has_counter(const Loop &loop, ScalarEvolution &evolution)
{
    return any_of(loop.getHeader()->phis(), [&](PHINode &phi) {
        return evolution.isSCEVable(phi.getType()) && isa<SCEVAddRecExpr>(evolution.getSCEV(&phi));
    });
}

/*
 * Turns   loop { poll; body }   into   loop { poll; for (4,096 rounds) body }.
 * The inner loop has no safepoint, so LLVM may hoist from it and vectorise it. If LLVM can tell
 * that it ends sooner, the outer one goes.
 */
static void nest_in_polling_loop(Loop &loop, Instruction &poll)
{
    BasicBlock *head = loop.getHeader(), *entry = loop.getLoopPreheader(),
               *end = loop.getLoopLatch();
    LLVMContext &context = head->getContext();
    auto *outer = BasicBlock::Create(context, "poll", head->getParent(), head);
    auto *latch = BasicBlock::Create(context, "poll.count", head->getParent(), end->getNextNode());
    entry->getTerminator()->replaceSuccessorWith(head, outer);
    end->getTerminator()->replaceSuccessorWith(head, latch);

    IRBuilder<> builder(outer);
    builder.SetCurrentDebugLocation(poll.getDebugLoc());
    for (PHINode &phi : head->phis()) {
        PHINode *resumed = builder.CreatePHI(phi.getType(), 2);
        resumed->addIncoming(phi.getIncomingValueForBlock(entry), entry);
        resumed->addIncoming(phi.getIncomingValueForBlock(end), latch);
        phi.setIncomingValueForBlock(entry, resumed);
        phi.replaceIncomingBlockWith(entry, outer);
        phi.replaceIncomingBlockWith(end, latch);
    }
    poll.moveBefore(*outer, builder.CreateBr(head)->getIterator());

    builder.SetInsertPoint(head, head->begin());
    PHINode *round = builder.CreatePHI(builder.getInt64Ty(), 2, "poll.round");
    builder.SetInsertPoint(latch);
    Value *next = builder.CreateNUWAdd(round, builder.getInt64(1));
    round->addIncoming(builder.getInt64(0), outer);
    round->addIncoming(next, latch);
    Instruction *jump = builder.CreateCondBr(
        builder.CreateICmpEQ(next, builder.getInt64(ROUNDS_BETWEEN_POLLS)), outer, head,
        MDBuilder(context).createBranchWeights(1, ROUNDS_BETWEEN_POLLS));
    jump->copyMetadata(*end->getTerminator(), {LLVMContext::MD_loop});
    end->getTerminator()->setMetadata(LLVMContext::MD_loop, nullptr);
}

/* LLVM would take the new exit for the loop's own, and leave the real test at the top. */
static void test_at_bottom(Function &function, ArrayRef<BasicBlock *> heads,
                           FunctionAnalysisManager &analyses)
{
    constexpr unsigned LARGEST_TEST = 16;
    DominatorTree tree(function);
    LoopInfo loops(tree);
    for (BasicBlock *head : heads) {
        Loop *loop = loops.getLoopFor(head);
        simplifyLoop(loop, &tree, &loops, nullptr, nullptr, nullptr, false);
        formLCSSA(*loop, tree, &loops, nullptr);
        LoopRotation(loop, &loops, &analyses.getResult<TargetIRAnalysis>(function),
                     &analyses.getResult<AssumptionAnalysis>(function), &tree, nullptr, nullptr,
                     function.getParent()->getDataLayout(), true, LARGEST_TEST, true);
    }
}

bool thin_out_polls(Function &function, FunctionAnalysisManager &analyses)
{
    if (none_of(instructions(function), is_poll))
        return false;
    DominatorTree tree(function);
    LoopInfo loops(tree);
    drop_repeated_polls(function, tree, loops);
    for (Loop *loop : SmallVector<Loop *>(loops.begin(), loops.end()))
        simplifyLoop(loop, &tree, &loops, nullptr, nullptr, nullptr, false);

    ScalarEvolution evolution(function, analyses.getResult<TargetLibraryAnalysis>(function),
                              analyses.getResult<AssumptionAnalysis>(function), tree, loops);
    SmallVector<std::pair<Loop *, Instruction *>> chosen;
    for (Loop *loop : loops.getLoopsInPreorder()) {
        if (!loop->isInnermost() || !loop->isLoopSimplifyForm() || function.hasMinSize())
            continue;
        if (Instruction *poll = lone_poll(*loop); poll && has_counter(*loop, evolution))
            chosen.push_back({loop, poll});
    }
    SmallVector<BasicBlock *> testing_at_top;
    for (auto [loop, poll] : chosen) {
        if (!loop->isRotatedForm())
            testing_at_top.push_back(loop->getHeader());
        nest_in_polling_loop(*loop, *poll);
    }
    if (!testing_at_top.empty())
        test_at_bottom(function, testing_at_top, analyses);
    return true;
}

} // namespace stackmap
