/*
 * A module asks for polls by having `gc.safepoint_poll`. They go in before the optimiser, which
 * then knows that objects move there. Later stages leave some out, but never add one.
 */
#include "pass/ir/placeholders.h"
#include "pass/prepare/prepare.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace stackmap
{

/* ORC's lazy layer renames a local function, so that the module's other parts can call it. */
static Function *find_poll(Module &module)
{
    for (Function &function : module) {
        StringRef name = function.getName();
        if (name.consume_front("__orc_lcl."))
            name = name.rsplit('.').first;
        if (name == POLL)
            return &function;
    }
    return nullptr;
}

/* It stays one call until the optimiser is done, and does not count against inlining its caller. */
static CallInst *add_poll(Function &poll, Instruction *place)
{
    CallInst *call = IRBuilder<>(place).CreateCall(&poll);
    call->setCallingConv(poll.getCallingConv());
    call->setIsNoInline();
    add_attribute(*call, POLL_CALL);
    add_attribute(*call, "call-inline-cost", "0");
    if (DISubprogram *scope = place->getFunction()->getSubprogram(); scope && !call->getDebugLoc())
        call->setDebugLoc(DILocation::get(poll.getContext(), scope->getLine(), 0, scope));
    return call;
}

/* A variadic function's arguments are no roots. */
static bool can_poll_at_entry(const Function &function, const FunctionSet &polled)
{
    return polled.count(&function) && !function.isVarArg();
}

static bool is_entered_without_poll(const Function &function, const FunctionSet &polled)
{
    return !function.hasLocalLinkage() || function.hasAddressTaken() ||
           any_of(function.users(), [&](const User *user) {
               return isa<CallBase>(user) &&
                      !can_poll_at_entry(*cast<CallBase>(user)->getFunction(), polled);
           });
}

/* Where a call can lead before it meets a poll. */
enum class Reach {
    NOWHERE,
    COLD_CODE,
    ANYWHERE
};
using Reaches = DenseMap<const Function *, Reach>;

/*
 * A recursion through a call that never returns would soon fill the stack. One through a cold
 * function of another module, such as an allocator's slow path, is left for that to poll in.
 * A macro loses its poll when it is expanded.
 */
static Reach reach_of(const Instruction &at, const Reaches &judged, const FunctionSet &chosen)
{
    if (!is_safepoint(at))
        return Reach::NOWHERE;
    const auto &call = cast<CallBase>(at);
    if (chosen.count(known_callee(call)) && !call.hasFnAttr(Attribute::AlwaysInline))
        return Reach::NOWHERE;
    const Function *callee = call.getCalledFunction();
    bool is_cold = (call.doesNotReturn() && !is_jump(call)) ||
                   (callee && callee->isDeclaration() && callee->hasFnAttribute(Attribute::Cold));
    auto known = judged.find(known_callee(call));
    return std::min(is_cold ? Reach::COLD_CODE : Reach::ANYWHERE,
                    known == judged.end() ? Reach::ANYWHERE : known->second);
}

/*
 * Calls can go on for ever only in a cycle. It lies within the module, or else it comes in through
 * a function that may call out again. Callees are judged first.
 */
static FunctionSet choose_entry_polls(Job &job, const FunctionSet &polled)
{
    CallGraph graph(job.module);
    for (Function *function : job.functions)
        graph.getExternalCallingNode()->addCalledFunction(nullptr, graph[function]);
    FunctionSet chosen;
    Reaches judged;
    for (auto cycle = scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
        for (CallGraphNode *node : *cycle) {
            Function *function = node->getFunction();
            if (!function || function->isDeclaration())
                continue;
            Reach reach = Reach::NOWHERE;
            for (const Instruction &at : instructions(*function))
                reach = std::max(reach, reach_of(at, judged, chosen));
            judged[function] = reach;
            bool is_cold = function->hasFnAttribute(Attribute::Cold);
            if (reach >= (is_cold ? Reach::COLD_CODE : Reach::ANYWHERE) &&
                can_poll_at_entry(*function, polled) &&
                (cycle.hasCycle() || is_entered_without_poll(*function, polled)))
                chosen.insert(function);
        }
    }
    return chosen;
}

/*
 * clang fills the rest of an array by a loop from one fixed place to another. The programmer wrote
 * none, and may be halfway through a new object.
 */
static bool only_fills_array(const BasicBlock &last, const BasicBlock &head)
{
    const auto *branch = dyn_cast<BranchInst>(last.getTerminator());
    const auto *test =
        branch && branch->isConditional() ? dyn_cast<ICmpInst>(branch->getCondition()) : nullptr;
    if (!test || test->getPredicate() != CmpInst::ICMP_EQ || branch->getSuccessor(0) == &head ||
        !test->getOperand(0)->getType()->isPointerTy())
        return false;
    const DataLayout &layout = head.getModule()->getDataLayout();
    int64_t step = 0, start = 0, end = 0;
    const auto *cursor =
        dyn_cast<PHINode>(GetPointerBaseWithConstantOffset(test->getOperand(0), step, layout));
    if (!cursor || cursor->getParent() != &head || cursor->getNumIncomingValues() != 2 ||
        cursor->getIncomingValueForBlock(&last) != test->getOperand(0))
        return false;
    const Value *first = cursor->getIncomingValue(cursor->getIncomingBlock(0) == &last);
    return GetPointerBaseWithConstantOffset(first, start, layout) ==
               GetPointerBaseWithConstantOffset(test->getOperand(1), end, layout) &&
           step > 0 && end > start && (end - start) % step == 0;
}

/* LLVM copies a loop's head to its end, so a poll there would become two. */
static void add_loop_polls(Function &poll, Function &function)
{
    SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> back_edges;
    FindFunctionBackedges(function, back_edges);
    MapVector<BasicBlock *, SmallVector<BasicBlock *, 1>> ends_by_head;
    for (auto [end, head] : back_edges) {
        if (!only_fills_array(*end, *head))
            ends_by_head[const_cast<BasicBlock *>(head)].push_back(const_cast<BasicBlock *>(end));
    }
    for (auto &[head, ends] : ends_by_head) {
        BasicBlock *end = ends.front();
        if (ends.size() == 1 && isa<BranchInst>(end->getTerminator())) {
            end = end->getSingleSuccessor() ? end : SplitBlockPredecessors(head, end, ".again");
            add_poll(poll, end->getTerminator());
        } else if (head->getFirstInsertionPt() != head->end()) {
            add_poll(poll, &*head->getFirstInsertionPt());
        }
    }
}

static SmallSetVector<const Function *, 32> find_polling(const Function &poll)
{
    SmallSetVector<const Function *, 32> polling;
    polling.insert(&poll);
    for (size_t i = 0; i < polling.size(); i++) {
        for (const User *user : polling[i]->users()) {
            const auto *call = dyn_cast<CallBase>(user);
            if (call && call->getCalledFunction() == polling[i] && is_safepoint(*call))
                polling.insert(call->getFunction());
        }
    }
    polling.remove(&poll);
    return polling;
}

static Function *copy_as_leaf(Function &function)
{
    ValueToValueMapTy copies;
    Function *copy = CloneFunction(&function, copies);
    copy->setName(function.getName() + ".leaf");
    copy->setLinkage(GlobalValue::InternalLinkage);
    copy->setComdat(nullptr);
    copy->addFnAttr(LEAF);
    for (CallBase *call : find_all<CallBase>(*copy, is_safepoint)) {
        if (is_poll(*call))
            call->eraseFromParent();
        else
            add_attribute(*call, LEAF);
    }
    return copy;
}

/* A leaf must not collect, so it calls a copy that has no polls. */
static void keep_polls_from_leaves(Job &job, const Function &poll)
{
    SmallSetVector<const Function *, 32> polling = find_polling(poll);
    DenseMap<Function *, Function *> copies;
    for (size_t i = 0; i < job.functions.size(); i++) {
        for (CallBase *call : find_all<CallBase>(*job.functions[i])) {
            Function *callee = call->getCalledFunction();
            if (is_safepoint(*call) || !polling.count(callee))
                continue;
            if (callee->isInterposable() ||
                any_of(*callee, [](const BasicBlock &block) { return block.hasAddressTaken(); })) {
                job.refuse(*call, "this call must not collect, but " + callee->getName() +
                                      " has polls; mark that " + LEAF + " too");
                continue;
            }
            Function *&copy = copies[callee];
            if (!copy)
                job.functions.push_back(copy = copy_as_leaf(*callee));
            call->setCalledFunction(copy);
        }
    }
}

/* The poll, and what it calls. A poll in those would recur without end. */
static SmallSetVector<Function *, 8> find_slow_path(Function &poll)
{
    SmallSetVector<Function *, 8> path;
    path.insert(&poll);
    for (size_t i = 0; i < path.size(); i++) {
        for (const CallBase *call : find_all<CallBase>(*path[i])) {
            if (Function *callee = call->getCalledFunction())
                path.insert(callee);
        }
    }
    return path;
}

void place_polls(Job &job, ArrayRef<Function *> managed)
{
    Function *poll = find_poll(job.module);
    if (!poll || managed.empty())
        return;
    if (poll->arg_size())
        return job.refuse(*managed.front(), POLL + " has parameters; it must take none");
    poll->removeFnAttr(Attribute::AlwaysInline);

    SmallSetVector<Function *, 8> slow_path = find_slow_path(*poll);
    FunctionSet polled;
    for (Function *function : managed) {
        if (!slow_path.count(function) && !function->hasFnAttribute(LEAF))
            polled.insert(function);
    }
    FunctionSet at_entry = choose_entry_polls(job, polled);
    for (Function *function : managed) {
        if (!polled.count(function))
            continue;
        add_loop_polls(*poll, *function);
        if (at_entry.count(function))
            add_attribute(*add_poll(*poll, start_of(*function)), AT_ENTRY);
    }
    keep_polls_from_leaves(job, *poll);
}

static const AllocaInst *local_written_by(const Instruction &instruction)
{
    const Value *place = isa<StoreInst>(instruction)      ? instruction.getOperand(1)
                         : isa<MemIntrinsic>(instruction) ? instruction.getOperand(0)
                                                          : nullptr;
    return place ? dyn_cast<AllocaInst>(getUnderlyingObject(place)) : nullptr;
}

static bool makes_root(const Instruction &instruction)
{
    const AllocaInst *local = local_written_by(instruction);
    return is_conversion_to_gc(&instruction) || (local && is_pinned(*local));
}

static bool is_own_memory(const Value *address)
{
    const Value *start = getUnderlyingObject(address);
    return isa<AllocaInst>(start) || start->isSwiftError() ||
           (isa<Argument>(start) && cast<Argument>(start)->hasByValAttr());
}

/* On some systems a wide number or vector comes by a plain pointer. */
static bool loads_wide_parameter(const LoadInst &load)
{
    const Value *address = load.getPointerOperand();
    return isa<Argument>(address) && address->hasOneUse() &&
           load.getType()->getPrimitiveSizeInBits().getKnownMinValue() > uint64_t{8} * WORD;
}

/* What reads any other memory may have begun an allocation, which the poll must not part. */
static bool may_start_function(const Instruction &at)
{
    if (const auto *load = dyn_cast<LoadInst>(&at))
        return is_own_memory(load->getPointerOperand()) || loads_wide_parameter(*load);
    if (const auto *copy = dyn_cast<MemTransferInst>(&at);
        copy && !is_own_memory(copy->getSource()))
        return false;
    return is_conversion_to_gc(&at) || local_written_by(at) || is_pin(&at) ||
           at.isLifetimeStartOrEnd() || !(at.mayReadOrWriteMemory() || at.isTerminator());
}

/* A function may take a GC value as an integer, if the first thing that it does is make it a root.
 */
void delay_entry_poll(Function &function)
{
    BasicBlock &entry = function.getEntryBlock();
    auto poll = find_if(entry, is_safepoint);
    if (poll == entry.end() || !is_poll(*poll))
        return;
    Instruction *last = &*poll;
    for (Instruction *at = poll->getNextNode(); may_start_function(*at); at = at->getNextNode())
        last = makes_root(*at) ? at : last;
    if (last != &*poll)
        poll->moveAfter(last);
}

} // namespace stackmap
