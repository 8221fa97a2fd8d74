/* Makes roots of the allocas that the optimiser has left in memory. */
#include "pass/ir/lifetimes.h"
#include "pass/ir/placeholders.h"
#include "pass/lower/lower.h"

#include <llvm/IR/Statepoint.h>

namespace stackmap
{

/* One that is live on some paths only must hold good roots on all of them. */
static void make_live_throughout(const FrameRoot &root)
{
    for (IntrinsicInst *marker : MemoryUses(*root.alloca).lifetime_markers) {
        if (marker->getIntrinsicID() == Intrinsic::lifetime_end)
            clear(*root.alloca, root.runs, marker);
        marker->eraseFromParent();
    }
}

/* The optimiser can merge two markers into one of a phi. */
static void erase_unclear_markers(Function &function)
{
    auto is_unclear = [](const IntrinsicInst &marker) {
        return marker.isLifetimeStartOrEnd() &&
               !isa<AllocaInst>(marker.getArgOperand(marker.arg_size() - 1));
    };
    if (find_all<IntrinsicInst>(function, is_unclear).empty())
        return;
    for (Instruction *marker :
         find_all(function, [](auto &one) { return one.isLifetimeStartOrEnd(); }))
        marker->eraseFromParent();
}

static SmallVector<FrameRoot, 0> find_frame_roots(Function &function)
{
    SmallVector<FrameRoot, 0> roots;
    for (AllocaInst *alloca : find_all<AllocaInst>(function)) {
        Runs runs = is_stack_object(*alloca) ? Runs() : runs_of(*alloca);
        if ((runs.empty() && !is_stack_object(*alloca)) || needs_chain(*alloca) ||
            alloca->hasMetadata(CHAINED))
            continue;
        alloca->setAlignment(std::max(alloca->getAlign(), Align(WORD)));
        roots.push_back({alloca, runs, !MemoryUses(*alloca).escapes.empty()});
    }
    return roots;
}

static SmallVector<AllocaInst *> allocas_of(ArrayRef<FrameRoot> roots)
{
    return to_vector(map_range(roots, [](const FrameRoot &root) { return root.alloca; }));
}

/* Afterwards each is either alive or dead at each call, whatever the path. */
static void settle_lifetimes(Function &function, ArrayRef<FrameRoot> roots)
{
    DenseMap<const Instruction *, unsigned> loads;
    for (unsigned i = 0; i < roots.size(); i++) {
        for (const Access &access : MemoryUses(*roots[i].alloca).accesses) {
            if (isa<LoadInst>(access.instruction))
                loads[access.instruction] = i;
        }
    }
    BitVector uncertain(roots.size(), any_of(instructions(function), returns_twice));
    trace_lifetimes(function, allocas_of(roots), [&](Instruction &at, const Lifetimes &lifetimes) {
        if (gets_record(at))
            uncertain |= BitVector(lifetimes.may_live) &= lifetimes.may_be_dead;
        /* A load that LLVM has moved above its test must give a good root too. */
        if (auto load = loads.find(&at); load != loads.end() && lifetimes.may_be_dead[load->second])
            uncertain.set(load->second);
    });
    for (unsigned number : uncertain.set_bits())
        make_live_throughout(roots[number]);
}

static bool is_too_much(ArrayRef<FrameRoot> roots, const BitVector &alive, size_t most_runs)
{
    uint64_t runs = 0, slots = 0;
    for (unsigned number : alive.set_bits()) {
        runs += std::max<size_t>(roots[number].runs.size(), 1);
        slots += count_slots(roots[number].runs);
        if (runs > most_runs || slots > MOST_SLOTS)
            return true;
    }
    return false;
}

/* Those that are alive at `times` calls or more, of the calls that would list over `most_runs`. */
static SmallVector<FrameRoot, 0> find_crowded(Function &function, ArrayRef<FrameRoot> roots,
                                              size_t most_runs, unsigned times)
{
    SmallVector<unsigned> counts(roots.size());
    BitVector undecided(roots.size(), true);
    SmallVector<FrameRoot, 0> crowded;
    trace_lifetimes(function, allocas_of(roots), [&](Instruction &at, const Lifetimes &lifetimes) {
        if (!gets_record(at) || !is_too_much(roots, lifetimes.may_live, most_runs))
            return;
        BitVector counted = undecided;
        for (unsigned live : (counted &= lifetimes.may_live).set_bits()) {
            if (++counts[live] == times) {
                undecided.reset(live);
                crowded.push_back(roots[live]);
            }
        }
    });
    return crowded;
}

/* Allocas of one type become one array, which takes no more runs than one of them. */
static void gather_in_arrays(Function &function, ArrayRef<FrameRoot> roots)
{
    const DataLayout &layout = function.getParent()->getDataLayout();
    MapVector<Type *, SmallVector<const FrameRoot *>> by_type;
    for (const FrameRoot &root : roots) {
        Type *type = root.alloca->getAllocatedType();
        if (!root.runs.empty() && !root.alloca->isArrayAllocation() &&
            isAligned(root.alloca->getAlign(), layout.getTypeAllocSize(type)))
            by_type[type].push_back(&root);
    }
    by_type.remove_if([](const auto &group) { return group.second.size() == 1; });
    for (const auto &[type, members] : by_type) {
        for (const FrameRoot *member : members)
            make_live_throughout(*member);
    }
    IRBuilder<> builder(start_of(function));
    for (const auto &[type, members] : by_type) {
        AllocaInst *array = add_alloca(function, ArrayType::get(type, members.size()));
        array->setName("locals");
        for (size_t i = 0; i < members.size(); i++) {
            array->setAlignment(std::max(array->getAlign(), members[i]->alloca->getAlign()));
            replace_instruction(*members[i]->alloca,
                                builder.CreateConstInBoundsGEP1_64(type, array, i));
        }
    }
}

/*
 * As a rule a call lists just the allocas that are alive, and LLVM shares the room of the others.
 * Where many are alive for long, they are gathered. What is still too much joins the chain.
 */
SmallVector<FrameRoots, 0> root_allocas(Function &function, ArrayRef<CallBase *> calls)
{
    constexpr size_t USUAL_RUNS = 8, MOST_RUNS = 64;
    erase_unclear_markers(function);
    SmallVector<FrameRoot, 0> roots = find_frame_roots(function);
    for (const FrameRoot &root : roots)
        move_to_entry(*root.alloca);
    settle_lifetimes(function, roots);
    gather_in_arrays(function, find_crowded(function, roots, USUAL_RUNS, CALLS_OF_LONG_LIFE));

    SmallVector<AllocaInst *> chained = find_all<AllocaInst>(function, needs_chain);
    append_range(chained,
                 allocas_of(find_crowded(function, find_frame_roots(function), MOST_RUNS, 1)));
    FrameRoots always;
    if (!chained.empty())
        always.push_back({make_chain(function, chained), {Run{0, 0, 0}}, true});

    roots = find_frame_roots(function);
    SmallVector<FrameRoots, 0> listed(calls.size(), always);
    DenseMap<const Instruction *, FrameRoots *> lists;
    for (auto [call, list] : zip(calls, listed))
        lists[call] = &list;
    trace_lifetimes(function, allocas_of(roots), [&](Instruction &at, const Lifetimes &lifetimes) {
        if (FrameRoots *list = lists.lookup(&at)) {
            for (unsigned live : lifetimes.may_live.set_bits())
                list->push_back(roots[live]);
        }
    });
    /* The optimiser drops a first store that the program is sure to overwrite. */
    for (const FrameRoot &root : calls.empty() ? ArrayRef<FrameRoot>() : ArrayRef(roots))
        clear_at_each_start(*root.alloca, root.runs);
    return listed;
}

/* A deopt bundle only reads an alloca, as far as LLVM knows. A sanitizer would move or tag it. */
void keep_in_frame(Function &function, ArrayRef<FrameRoots> listed)
{
    SmallSetVector<AllocaInst *, 8> allocas;
    for (const FrameRoots &roots : listed) {
        for (const FrameRoot &root : roots)
            allocas.insert(root.alloca);
    }
    IRBuilder<> builder(start_of(function));
    for (AllocaInst *alloca : allocas)
        anchor(builder, alloca);
    for (auto kind : {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress,
                      Attribute::SanitizeMemTag, Attribute::SafeStack}) {
        if (!allocas.empty())
            function.removeFnAttr(kind);
    }
}

static bool leads_to_arithmetic(const Use &address)
{
    const User *user = address.getUser();
    const auto *step = dyn_cast<GetElementPtrInst>(user);
    return step ? !step->hasAllConstantIndices() || any_of(step->uses(), leads_to_arithmetic)
                : !isa<LoadInst, StoreInst, CallBase>(user);
}

/*
 * The code generator's strength reduction may work out an alloca's address again from a loop's
 * cursor, even for a statepoint, whose record then no longer names the frame. It cannot see through
 * this intrinsic, which is removed before instructions are chosen.
 */
void hide_listed_allocas_from_loops(Function &function)
{
    auto is_listed = [](const AllocaInst &alloca) {
        return alloca.isStaticAlloca() && any_of(alloca.uses(), [](const Use &use) {
                   const auto *statepoint = dyn_cast<GCStatepointInst>(use.getUser());
                   return statepoint && statepoint->isBundleOperand(&use);
               });
    };
    IRBuilder<> builder(start_of(function));
    for (AllocaInst *alloca : find_all<AllocaInst>(function, is_listed)) {
        if (any_of(alloca->uses(), leads_to_arithmetic))
            alloca->replaceUsesWithIf(builder.CreateStripInvariantGroup(alloca),
                                      leads_to_arithmetic);
    }
}

} // namespace stackmap
