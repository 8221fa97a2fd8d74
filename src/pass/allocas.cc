/* Makes roots of the slots of every alloca that the optimiser leaves in memory. */
#include "pass/steps.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

namespace stackmap
{

static SmallVector<AllocaInst *> allocas_of(Function &function)
{
    SmallVector<AllocaInst *> allocas;
    for (Instruction &instruction : instructions(function)) {
        if (auto *alloca = dyn_cast<AllocaInst>(&instruction))
            allocas.push_back(alloca);
    }
    return allocas;
}

static Instruction *after_allocas(Instruction *at)
{
    while (isa<AllocaInst>(at))
        at = at->getNextNode();
    return at;
}

/* LLVM cannot promote an alloca whose GC pointers a memset writes. */
static void clear(AllocaInst &alloca, ArrayRef<Run> runs)
{
    constexpr uint64_t MOST_STORES = 64;
    IRBuilder<> builder(after_allocas(&alloca));
    if (count_slots(runs) > MOST_STORES) {
        builder.CreateMemSet(&alloca, builder.getInt8(0),
                             *alloca.getAllocationSize(alloca.getModule()->getDataLayout()),
                             alloca.getAlign());
        return;
    }
    for (const Run &run : runs) {
        for (uint64_t i = 0, offset = run.offset; i < run.count; i++, offset += run.stride)
            builder.CreateAlignedStore(
                Constant::getNullValue(builder.getPtrTy(GC_ADDRESS_SPACE)),
                builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), &alloca, offset),
                commonAlignment(alloca.getAlign(), offset));
    }
}

/*
 * An instruction of no bytes that takes the address. The optimiser must then leave the alloca
 * whole, and expect any call to change it, as a collection does.
 */
void pin(AllocaInst &alloca)
{
    LLVMContext &context = alloca.getContext();
    auto *type = FunctionType::get(Type::getVoidTy(context), alloca.getType(), false);
    CallInst *call = IRBuilder<>(after_allocas(&alloca))
                         .CreateCall(InlineAsm::get(type, "", "*m", true), &alloca);
    call->addParamAttr(0,
                       Attribute::get(context, Attribute::ElementType, Type::getInt8Ty(context)));
    call->setDoesNotThrow();
    call->addFnAttr(Attribute::get(context, LEAF));
    call->addFnAttr(Attribute::get(context, PIN));
}

static bool is_pinned(const AllocaInst &alloca)
{
    return any_of(alloca.users(), [](const User *user) {
        return isa<CallInst>(user) && cast<CallInst>(user)->hasFnAttr(PIN);
    });
}

static bool is_in_loop(BasicBlock *block)
{
    SmallVector<BasicBlock *> next(successors(block));
    return !next.empty() && isPotentiallyReachableFromMany(next, block, nullptr);
}

/* Only the entry block's allocas have a fixed place. A loop's could be told apart by address. */
static void move_to_entry(AllocaInst &alloca, const AllocaUses &uses)
{
    BasicBlock &entry = alloca.getFunction()->getEntryBlock();
    if (alloca.getParent() == &entry || !uses.escapes || !is_in_loop(alloca.getParent()))
        alloca.moveBefore(entry, entry.begin());
}

/* Outside its lifetime, a slot would hold rubbish or another variable. */
static void remove_lifetime_markers(const AllocaUses &uses)
{
    for (Instruction *marker : uses.lifetime_markers)
        marker->eraseFromParent();
}

void prepare_allocas(Function &function)
{
    for (AllocaInst *alloca : allocas_of(function)) {
        SmallVector<Run> runs = runs_of(*alloca);
        if (runs.empty())
            continue;
        AllocaUses uses = uses_of(*alloca);
        clear(*alloca, runs);
        remove_lifetime_markers(uses);
        move_to_entry(*alloca, uses);
    }
    pin_allocas_copied_as_bytes(function);
}

static bool copies_slot_as_bytes(const AllocaUses::Access &access, ArrayRef<Run> runs)
{
    if (!access.type)
        return isa<MemTransferInst>(access.instruction);
    auto *store = dyn_cast<StoreInst>(access.instruction);
    return access.offset && has_slot_at(runs, *access.offset) && !holds_gc_pointer(access.type) &&
           !(store && isa<Constant>(store->getValueOperand()));
}

/* The optimiser would turn such a slot into an integer, and keep that across calls. */
void pin_allocas_copied_as_bytes(Function &function)
{
    for (Instruction &instruction : function.getEntryBlock()) {
        auto *alloca = dyn_cast<AllocaInst>(&instruction);
        SmallVector<Run> runs = alloca ? runs_of(*alloca) : SmallVector<Run>();
        if (!runs.empty() && !is_pinned(*alloca) &&
            any_of(uses_of(*alloca).accesses,
                   [&](const auto &access) { return copies_slot_as_bytes(access, runs); }))
            pin(*alloca);
    }
}

/* Other functions are left as they are, so that at -O0 their variables stay in memory. */
bool needs_promotion(Function &function)
{
    bool has_alloca = false, handles_gc_pointer = false;
    for (Instruction &instruction : instructions(function)) {
        if (auto *alloca = dyn_cast<AllocaInst>(&instruction)) {
            has_alloca = true;
            handles_gc_pointer |= holds_gc_pointer(alloca->getAllocatedType());
        } else if (isa<StoreInst, PtrToIntInst, AddrSpaceCastInst>(instruction)) {
            handles_gc_pointer |= holds_gc_pointer(instruction.getOperand(0)->getType());
        }
    }
    return has_alloca && handles_gc_pointer;
}

/* A statepoint cannot name the caller's memory, so the function works on a copy. */
static DenseMap<AllocaInst *, Argument *> replace_byval_arguments(Function &function)
{
    DenseMap<AllocaInst *, Argument *> originals;
    for (Argument &argument : function.args()) {
        if (!argument.hasByValAttr() || !holds_gc_pointer(argument.getParamByValType()))
            continue;
        AllocaInst *copy =
            IRBuilder<>(&function.front().front()).CreateAlloca(argument.getParamByValType());
        copy->setAlignment(std::max(copy->getAlign(), argument.getParamAlign().valueOrOne()));
        argument.replaceAllUsesWith(copy);
        originals[copy] = &argument;
    }
    return originals;
}

static const Instruction &first_use_with_line(const AllocaInst &alloca)
{
    const Instruction *found = &alloca;
    for (const User *user : alloca.users())
        found = line_of(*cast<Instruction>(user)).empty() ? found : cast<Instruction>(user);
    return alloca.getDebugLoc() ? alloca : *found;
}

SmallVector<RootedAlloca> root_allocas(const Managed &managed)
{
    Function &function = managed.function;
    SmallVector<RootedAlloca> rooted;
    if (!managed.safepoint_after(function.front().front()))
        return rooted;
    DenseMap<AllocaInst *, Argument *> originals = replace_byval_arguments(function);
    for (AllocaInst *alloca : allocas_of(function)) {
        AllocaUses uses = uses_of(*alloca);
        SmallVector<Run> runs = runs_of(*alloca);
        if (uses.is_stack_object || alloca->getMetadata(RESULT_BUFFER))
            continue;
        if (!runs.empty())
            move_to_entry(*alloca, uses);
        if (holds_gc_pointer(alloca->getAllocatedType()) &&
            (runs.empty() || !alloca->isStaticAlloca())) {
            managed.complain(first_use_with_line(*alloca),
                             "an alloca of GC pointers must have a fixed size of 1 to " +
                                 Twine(SM_MOST_RUN_SLOTS) +
                                 " of them, and lie outside loops if its address is taken; "
                                 "otherwise allocate it on the GC heap");
            continue;
        }
        check_accesses(managed, uses, runs);
        if (runs.empty())
            continue;

        /* The optimiser may have dropped the first clearing, as no load could see it. */
        remove_lifetime_markers(uses);
        alloca->setAlignment(std::max(alloca->getAlign(), Align(WORD)));
        if (Argument *original = originals.lookup(alloca))
            IRBuilder<>(after_allocas(alloca))
                .CreateMemCpy(alloca, alloca->getAlign(), original, original->getParamAlign(),
                              *alloca->getAllocationSize(managed.layout()));
        else
            clear(*alloca, runs);
        pin(*alloca);
        rooted.push_back({alloca, runs, uses.escapes});
    }
    for (auto [copy, original] : originals) {
        if (none_of(rooted, [copy = copy](const auto &root) { return root.alloca == copy; }))
            copy->replaceAllUsesWith(original);
    }
    return rooted;
}

void list_runs(CallBase &statepoint, ArrayRef<RootedAlloca> allocas)
{
    SmallVector<OperandBundleDef> bundles;
    statepoint.getOperandBundlesAsDefs(bundles);
    erase_if(bundles, [](const OperandBundleDef &bundle) { return bundle.getTag() == "deopt"; });
    std::vector<Value *> values;
    if (auto deopt = statepoint.getOperandBundle(LLVMContext::OB_deopt))
        append_range(values, deopt->Inputs);

    IRBuilder<> builder(&statepoint);
    uint64_t count = 0, flags = 0;
    for (const RootedAlloca &root : allocas) {
        for (const Run &run : root.runs)
            values.insert(values.end(),
                          {root.alloca, builder.getInt64(run.offset), builder.getInt64(run.count),
                           builder.getInt64(run.stride)});
        count += root.runs.size();
        flags |= root.is_exposed ? SM_RUNS_ARE_EXPOSED : 0;
    }
    values.insert(values.end(),
                  {builder.getInt64(count), builder.getInt64(flags),
                   builder.getInt64(SM_TRAILER_MAGIC_1), builder.getInt64(SM_TRAILER_MAGIC_2)});
    bundles.emplace_back("deopt", std::move(values));

    CallBase *listing = builder.Insert(CallBase::Create(&statepoint, bundles));
    listing->copyMetadata(statepoint);
    statepoint.replaceAllUsesWith(listing);
    statepoint.eraseFromParent();
}

} // namespace stackmap
