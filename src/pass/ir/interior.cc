#include "pass/ir/interior.h"

#include "pass/ir/leaves.h"
#include "pass/ir/placeholders.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

namespace stackmap
{

/* A distance between two addresses, or a few low bits of one, is the same after a move. */
bool keeps_address(const Use &operand)
{
    const auto *user = cast<Instruction>(operand.getUser());
    if (user->getOpcode() == Instruction::Sub)
        return operand.getOperandNo() == 0 && !is_conversion_from_gc(user->getOperand(1));
    if (user->getOpcode() == Instruction::And) {
        const auto *mask = dyn_cast<ConstantInt>(user->getOperand(1));
        return !mask || mask->getValue().getActiveBits() > 16;
    }
    if (isa<SelectInst>(user))
        return operand.getOperandNo() != 0;
    return !holds_gc_pointer(user->getType()) &&
           (is_contained(ArrayRef<unsigned>({Instruction::Add, Instruction::Or, Instruction::Xor}),
                         user->getOpcode()) ||
            isa<GetElementPtrInst, PHINode, FreezeInst, CastInst, InsertValueInst,
                ExtractValueInst>(user));
}

namespace
{

/* A tag changes the three low bits of an address, or its high half. */
int64_t without_high_tag(const APInt &amount)
{
    return amount.sextOrTrunc(32).getSExtValue();
}

/* What is known of a pointer's distance from its base. The kinds say less and less. */
struct Offset {
    enum Kind {
        NONE, /* It has no object, or has not been reached yet. */
        WITHIN,
        UNKNOWN
    } kind = NONE;
    int64_t least = 0, most = 0;
    bool is_field = false; /* A field's offset is no tag, however small. */

    bool is_interior() const
    {
        int64_t largest_tag = is_field ? 0 : WORD - 1;
        return kind == UNKNOWN || least < -largest_tag || most > largest_tag;
    }

    bool operator==(const Offset &other) const
    {
        return std::tie(kind, least, most, is_field) ==
               std::tie(other.kind, other.least, other.most, other.is_field);
    }
};

constexpr Offset AT_BASE = {Offset::WITHIN}, ANYWHERE = {Offset::UNKNOWN};

Offset either(Offset a, Offset b)
{
    if (a.kind == Offset::NONE || b.kind == Offset::NONE)
        return a.kind == Offset::NONE ? b : a;
    Offset both = {std::max(a.kind, b.kind), std::min(a.least, b.least), std::max(a.most, b.most),
                   a.is_field || b.is_field};
    return both.kind == Offset::UNKNOWN || (both.least != both.most && both.is_interior())
               ? ANYWHERE
               : both;
}

Offset after_step(Offset before, const GetElementPtrInst &step)
{
    const DataLayout &layout = step.getModule()->getDataLayout();
    bool is_in_bytes = step.getSourceElementType()->isIntegerTy(8);
    if (before.kind != Offset::WITHIN || step.hasAllZeroIndices())
        return before;
    if (APInt amount(64, 0); step.accumulateConstantOffset(layout, amount)) {
        int64_t least = before.least + without_high_tag(amount);
        return {Offset::WITHIN, least, least + before.most - before.least,
                least && (before.is_field || (!is_in_bytes && !amount.isZero()))};
    }
    if (!is_in_bytes)
        return ANYWHERE;
    APInt most = computeKnownBits(step.getOperand(1), layout).getMaxValue();
    return most.ult(WORD) ? Offset{Offset::WITHIN, before.least, before.most + most.getSExtValue(),
                                   before.is_field}
                          : ANYWHERE;
}

class Finder
{
  public:
    InteriorPointers found;

    explicit Finder(Job &job) : job(job), is_tagged(has_tagged_values(job.module))
    {
    }

    void search(Function &function);

  private:
    Job &job;
    const bool is_tagged;
    DenseMap<const Value *, Offset> offsets;
    SmallSetVector<const Instruction *, 8> converted;

    Offset offset_of(const Value *pointer) const;
    bool is_address_plus_offset(const Value *bits) const;
    Offset work_out(const Instruction &pointer);
    void find_offsets(Function &function);
    const Use *follow_without_base(const Value &start);
};

Offset Finder::offset_of(const Value *pointer) const
{
    return isa<Argument>(pointer) ? AT_BASE : offsets.lookup(pointer);
}

/* The sum of two GC values is a number. */
bool Finder::is_address_plus_offset(const Value *bits) const
{
    bool has_offset = false;
    while (!is_conversion_from_gc(bits)) {
        const auto *step = dyn_cast<Instruction>(bits);
        if (!isa_and_nonnull<BinaryOperator, CastInst, GetElementPtrInst>(step))
            return false;
        unsigned side = step->isCommutative() && is_conversion_from_gc(step->getOperand(1));
        if (!keeps_address(step->getOperandUse(side)))
            return false;
        if (const auto *plain = dyn_cast<GetElementPtrInst>(step)) {
            has_offset |= after_step(AT_BASE, *plain).is_interior();
        } else if (step->getOpcode() == Instruction::Add || step->getOpcode() == Instruction::Sub) {
            const Value *other = step->getOperand(1 - side);
            const auto *amount = dyn_cast<ConstantInt>(other);
            if (is_conversion_from_gc(other))
                return false;
            has_offset |= !amount || std::abs(without_high_tag(amount->getValue())) >= WORD;
        }
        bits = step->getOperand(side);
    }
    return has_offset || offset_of(source_of_conversion(bits)).is_interior();
}

bool is_search_in_libc(const Instruction &pointer)
{
    const auto *call = dyn_cast<CallBase>(&pointer);
    const Function *callee = call ? call->getCalledFunction() : nullptr;
    return callee && callee->isDeclaration() && !callee->hasGC() &&
           is_contained(ArrayRef<StringRef>({"memchr", "memrchr", "memmem", "memccpy", "mempcpy",
                                             "strchr", "strrchr", "strstr", "strpbrk", "stpcpy",
                                             "stpncpy", "bsearch"}),
                        callee->getName());
}

Offset Finder::work_out(const Instruction &pointer)
{
    if (const auto *step = dyn_cast<GetElementPtrInst>(&pointer))
        return after_step(offset_of(step->getPointerOperand()), *step);
    if (is_search_in_libc(pointer) || (!is_tagged && is_conversion_to_gc(&pointer) &&
                                       is_address_plus_offset(source_of_conversion(&pointer)))) {
        converted.insert(&pointer);
        return ANYWHERE;
    }
    if (!merges_pointers(&pointer))
        return AT_BASE;
    Offset merged;
    for (const Value *operand : pointer.operands()) {
        if (holds_gc_pointer(operand->getType()))
            merged = either(merged, offset_of(operand));
    }
    return merged;
}

/* An offset only ever says less than before, so few rounds are needed. */
void Finder::find_offsets(Function &function)
{
    ReversePostOrderTraversal<Function *> order(&function);
    for (bool has_changed = true; std::exchange(has_changed, false);) {
        for (BasicBlock *block : order) {
            for (Instruction &pointer : *block) {
                if (!holds_gc_pointer(pointer.getType()))
                    continue;
                Offset known = offset_of(&pointer), now = either(known, work_out(pointer));
                has_changed |= !(now == known);
                offsets[&pointer] = now;
            }
        }
    }
}

/* A leaf or libc is trusted to have finished with a pointer when it returns. */
bool gives_away(const Use &use)
{
    const auto *user = cast<Instruction>(use.getUser());
    if (isa<StoreInst>(user))
        return use.getOperandNo() == 0;
    if (isa<AtomicCmpXchgInst, AtomicRMWInst>(user))
        return use.getOperandNo() == user->getNumOperands() - 1;
    const auto *call = dyn_cast<CallBase>(user);
    if (!call || !is_safepoint(*call))
        return isa<ReturnInst>(user);
    return !call->isArgOperand(&use) ||
           !(call->isByValArgument(use.getOperandNo()) || call->hasFnAttr(MAYBE_LIBC));
}

/* A record lists it beside its base. */
bool is_deopt_value(const Use &use)
{
    const auto *call = dyn_cast<CallBase>(use.getUser());
    return call && use->getType()->isPointerTy() && call->isBundleOperand(&use) &&
           call->isOperandBundleOfType(LLVMContext::OB_deopt, use.getOperandNo());
}

/* In a link, a callee from another module may have been optimised already. */
const Argument *checked_parameter(const Use &use)
{
    const Argument *parameter = known_parameter(use);
    return parameter && progress_of(*parameter->getParent()) == Progress::PREPARED ? parameter
                                                                                   : nullptr;
}

/* Gives the first use that would show a collector the pointer, here or in a callee; or null. */
const Use *Finder::follow_without_base(const Value &start)
{
    SmallVector<const Value *> work = {&start};
    while (!work.empty()) {
        const Value *pointer = work.pop_back_val();
        if (!found.without_base.insert(pointer).second)
            continue;
        for (const Use &use : pointer->uses()) {
            const auto *user = cast<Instruction>(use.getUser());
            const Argument *parameter = checked_parameter(use);
            if (job.liveness_of(*user->getFunction()).crosses(use) ||
                (!parameter && gives_away(use)))
                return &use;
            if (parameter)
                work.push_back(parameter);
            else if (holds_gc_pointer(user->getType()) &&
                     (isa<GetElementPtrInst, ExtractValueInst>(user) || merges_pointers(user)))
                work.push_back(user);
        }
    }
    return nullptr;
}

void Finder::search(Function &function)
{
    offsets.clear();
    converted.clear();
    find_offsets(function);
    for (const Instruction &instruction : instructions(function)) {
        for (const Use &use : instruction.operands()) {
            if (!holds_gc_pointer(use->getType()) || !offset_of(use).is_interior())
                continue;
            const Argument *parameter = checked_parameter(use);
            if (parameter ? follow_without_base(*parameter) != nullptr
                          : gives_away(use) && !is_deopt_value(use))
                found.escapes.push_back(&use);
        }
    }
    for (const Instruction *conversion : converted) {
        const Use *late = follow_without_base(*conversion);
        if (late && is_deopt_value(*late))
            found.escapes.push_back(late);
        else if (late && place_of(*late)->getFunction() == &function &&
                 job.liveness_of(function).crosses(*late))
            found.crossings.push_back(
                {conversion, job.liveness_of(function).one_crossed_by(*late)});
    }
}

} // namespace

InteriorPointers find_interior_pointers(Job &job)
{
    Finder finder(job);
    for (Function *function : job.managed_functions())
        finder.search(*function);
    return std::move(finder.found);
}

} // namespace stackmap
