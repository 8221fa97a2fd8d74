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

static bool is_entry_poll(const Instruction &at)
{
    return is_poll(at) && cast<CallInst>(at).hasFnAttr(AT_ENTRY);
}

/* Those that no other such poll comes before. Inlining brings the rest. */
static SmallVector<CallInst *> find_entry_polls(const DominatorTree &tree)
{
    SmallVector<CallInst *> found;
    for (auto node = df_begin(tree.getRootNode()); node != df_end(tree.getRootNode());) {
        BasicBlock &block = *node->getBlock();
        auto poll = find_if(block, is_entry_poll);
        if (poll == block.end()) {
            ++node;
        } else {
            found.push_back(cast<CallInst>(poll));
            node.skipChildren();
        }
    }
    return found;
}

/*
 * A loop needs only one poll that every round passes, which may be a callee's. Outside loops, only
 * a recursion needs any.
 */
void drop_needless_polls(Function &function, const FunctionSet &polling_at_once)
{
    SmallVector<CallInst *> polls = find_all<CallInst>(function, is_poll);
    if (polls.empty())
        return;
    DominatorTree tree(function);
    LoopInfo loops(tree);
    ReversePostOrderTraversal<const Function *> order(&function);
    if (containsIrreducibleCFG<const BasicBlock *>(order, loops))
        return;
    SmallVector<CallInst *> at_entry = find_entry_polls(tree);
    SmallPtrSet<const CallInst *, 4> for_recursion(at_entry.begin(), at_entry.end());
    DenseMap<const Loop *, const CallBase *> chosen;
    auto offer = [&](const CallBase *call) {
        const Loop *loop = loops.getLoopFor(call->getParent());
        if (loop && all_of(predecessors(loop->getHeader()), [&](const BasicBlock *end) {
                return !loop->contains(end) || tree.dominates(call->getParent(), end);
            }))
            chosen[loop] = call;
    };
    /* The last to be offered wins, and those that stay in any case come last. */
    for_each(polls, offer);
    for_each(at_entry, offer);
    for (const CallBase *call : find_all<CallBase>(function, is_safepoint)) {
        if (polling_at_once.count(known_callee(*call)))
            offer(call);
    }
    for (CallInst *poll : polls) {
        const Loop *loop = loops.getLoopFor(poll->getParent());
        if (!for_recursion.count(poll) && (!loop || (chosen.count(loop) && chosen[loop] != poll)))
            poll->eraseFromParent();
    }
}

FunctionSet find_polling_at_once(ArrayRef<Function *> functions)
{
    FunctionSet found;
    for (const Function *function : functions) {
        if (any_of(function->front(), is_entry_poll))
            found.insert(function);
    }
    return found;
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

template <class Instructions> static Instruction *poll_at_start(Instructions &&all)
{
    auto first = find_if(all, [](const Instruction &at) { return at.mayReadOrWriteMemory(); });
    return first != all.end() && is_poll(*first) ? &*first : nullptr;
}

/* A round that leaves the loop does not pass such a poll, so no outer loop can rely on it. */
static Instruction *poll_on_back_edge(const Loop &loop)
{
    BasicBlock *end = loop.getLoopLatch();
    return end->getSingleSuccessor() ? poll_at_start(reverse(*end)) : nullptr;
}

/* The loop's only safepoint, if that is a poll between two rounds. */
static Instruction *lone_poll(const Loop &loop)
{
    Instruction *poll = poll_on_back_edge(loop) ?: poll_at_start(*loop.getHeader());
    auto is_in_the_way = [&](const Instruction &other) {
        return &other != poll && !is_quick(other);
    };
    return none_of(loop.blocks(),
                   [&](const BasicBlock *block) { return any_of(*block, is_in_the_way); })
               ? poll
               : nullptr;
}

static bool has_counter(const Loop &loop, ScalarEvolution &evolution)
{
    return any_of(loop.getHeader()->phis(), [&](PHINode &phi) {
        return evolution.isSCEVable(phi.getType()) && isa<SCEVAddRecExpr>(evolution.getSCEV(&phi));
    });
}

/*
 * Turns   loop { body; poll }   into   loop { for (4,096 rounds) body; poll }, and likewise a loop
 * that starts with its poll.
 * The inner loop has no safepoint, so LLVM may hoist from it and vectorise it. If LLVM can tell
 * that it ends sooner, the outer one goes.
 */
static void nest_in_polling_loop(Loop &loop, Instruction &poll)
{
    BasicBlock *head = loop.getHeader(), *entry = loop.getLoopPreheader(),
               *end = loop.getLoopLatch();
    bool is_on_back_edge = &poll == poll_on_back_edge(loop);
    LLVMContext &context = head->getContext();
    auto *outer = BasicBlock::Create(context, "poll.outer", head->getParent(), head);
    auto *again = BasicBlock::Create(context, "poll.again", head->getParent(), end->getNextNode());
    auto *latch = BasicBlock::Create(context, "poll.count", head->getParent(), end->getNextNode());
    entry->getTerminator()->replaceSuccessorWith(head, outer);
    end->getTerminator()->replaceSuccessorWith(head, latch);

    IRBuilder<> builder(outer);
    builder.SetCurrentDebugLocation(poll.getDebugLoc());
    for (PHINode &phi : head->phis()) {
        PHINode *resumed = builder.CreatePHI(phi.getType(), 2);
        resumed->addIncoming(phi.getIncomingValueForBlock(entry), entry);
        resumed->addIncoming(phi.getIncomingValueForBlock(end), again);
        phi.setIncomingValueForBlock(entry, resumed);
        phi.replaceIncomingBlockWith(entry, outer);
        phi.replaceIncomingBlockWith(end, latch);
    }
    builder.CreateBr(head);
    IRBuilder<>(again).CreateBr(outer);
    BasicBlock &polling = is_on_back_edge ? *again : *outer;
    poll.moveBefore(polling, polling.getTerminator()->getIterator());

    builder.SetInsertPoint(head, head->begin());
    PHINode *round = builder.CreatePHI(builder.getInt64Ty(), 2, "poll.round");
    builder.SetInsertPoint(latch);
    Value *next = builder.CreateNUWAdd(round, builder.getInt64(1));
    round->addIncoming(builder.getInt64(0), outer);
    round->addIncoming(next, latch);
    Instruction *jump = builder.CreateCondBr(
        builder.CreateICmpEQ(next, builder.getInt64(ROUNDS_BETWEEN_POLLS)), again, head,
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
    drop_needless_polls(function, {});
    DominatorTree tree(function);
    LoopInfo loops(tree);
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
