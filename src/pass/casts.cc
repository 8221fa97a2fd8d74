/* GC pointers that are cast to integers or plain pointers, and back. */
#include "pass/steps.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

namespace stackmap
{

constexpr StringLiteral HIDDEN_CAST = "stackmap-cast";

static bool is_cast_from_gc_pointer(const Value *value)
{
    const auto *cast = dyn_cast<CastInst>(value);
    return cast && is_gc_pointer(cast->getSrcTy()) && !is_gc_pointer(cast->getDestTy());
}

/* An instruction of no bytes whose result has the value's bits, though LLVM cannot know that. */
CallInst *opaque_copy(Value *value, Type *type, Instruction *place)
{
    auto *signature = FunctionType::get(type, value->getType(), false);
    CallInst *copy =
        IRBuilder<>(place).CreateCall(InlineAsm::get(signature, "", "=r,0", false), value);
    copy->setDoesNotThrow();
    copy->setOnlyAccessesInaccessibleMemory();
    copy->addFnAttr(Attribute::WillReturn);
    copy->addFnAttr(Attribute::get(type->getContext(), LEAF));
    return copy;
}

/* The optimiser thinks that an address never changes, and would reuse one from before a call. */
void hide_casts(Function &function)
{
    for (Instruction &cast : make_early_inc_range(instructions(function))) {
        if (!is_cast_from_gc_pointer(&cast))
            continue;
        CallInst *hidden = opaque_copy(cast.getOperand(0), cast.getType(), &cast);
        hidden->addFnAttr(Attribute::get(function.getContext(), HIDDEN_CAST));
        cast.replaceAllUsesWith(hidden);
        cast.eraseFromParent();
    }
}

void restore_casts(Function &function)
{
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        auto *hidden = dyn_cast<CallInst>(&instruction);
        if (!hidden || !hidden->isInlineAsm() || !hidden->hasFnAttr(HIDDEN_CAST))
            continue;
        if (!hidden->use_empty())
            hidden->replaceAllUsesWith(
                IRBuilder<>(hidden).CreatePointerCast(hidden->getOperand(0), hidden->getType()));
        hidden->eraseFromParent();
    }
}

/* A distance between two addresses, or a few low bits of one, is the same after a move. */
static bool keeps_address(const Instruction &user)
{
    if (user.getOpcode() == Instruction::Sub)
        return !is_cast_from_gc_pointer(user.getOperand(1));
    if (user.getOpcode() == Instruction::And) {
        auto *mask = dyn_cast<ConstantInt>(user.getOperand(1));
        return !mask || mask->getValue().getActiveBits() > 16;
    }
    return isa<BinaryOperator, CastInst, PHINode, SelectInst, FreezeInst, GetElementPtrInst>(
               user) &&
           !is_gc_pointer(user.getType());
}

/* Follows a GC pointer's address through integers and plain pointers, which no scan updates. */
static void check_cast(const Managed &managed, const Instruction &cast)
{
    /* Each value, and a safepoint that the address has passed on its way there. */
    SmallSetVector<std::pair<const Instruction *, const Instruction *>, 8> reached;
    reached.insert({&cast, nullptr});
    SmallPtrSet<const Instruction *, 8> stale;
    for (size_t i = 0; i < reached.size(); i++) {
        auto [value, earlier] = reached[i];
        for (const Use &use : value->uses()) {
            const auto *user = llvm::cast<Instruction>(use.getUser());
            bool is_pointer = value->getType()->isPtrOrPtrVectorTy() || isa<IntToPtrInst>(user);
            if (!is_pointer && !keeps_address(*user))
                continue;
            const Instruction *passed = earlier ? earlier : managed.safepoint_before(use);
            if (passed && is_pointer) {
                managed.complain(line_of(cast).empty() ? *user : cast,
                                 "a GC pointer is cast to an integer or a plain pointer, and is "
                                 "used as a pointer after a call" +
                                     line_of(*passed) +
                                     " that may move its object; keep it a `ptr addrspace(1)`, and "
                                     "cast it after the call");
                return;
            }
            if (keeps_address(*user) && (!passed || stale.insert(user).second))
                reached.insert({user, passed});
        }
    }
}

/* A tag changes the three low bits of an address, or its high half. */
static bool adds_offset(const BinaryOperator &step)
{
    if (step.getOpcode() != Instruction::Add && step.getOpcode() != Instruction::Sub)
        return false;
    const auto *amount = dyn_cast<ConstantInt>(step.getOperand(1));
    return !amount || (amount->getValue().abs().uge(WORD) && amount->getValue().abs().isIntN(32));
}

static bool is_address_plus_offset(const Value *integer)
{
    /* Each value, and whether an offset is added to it on its way to the integer. */
    SmallSetVector<std::pair<const Value *, unsigned>, 8> sources;
    sources.insert({integer, false});
    for (size_t i = 0; i < sources.size(); i++) {
        auto [source, has_offset] = sources[i];
        if (has_offset && is_cast_from_gc_pointer(source))
            return true;
        const auto *step = dyn_cast<BinaryOperator>(source);
        if (!step || !keeps_address(*step))
            continue;
        for (const Value *operand : step->operands())
            sources.insert({operand, has_offset || adds_offset(*step)});
    }
    return false;
}

/* LLVM's rewrite takes the result of these for an object's start. */
static bool hides_interior_pointer(const Instruction &instruction)
{
    if (!is_gc_pointer(instruction.getType()))
        return false;
    if (const auto *call = dyn_cast<IntrinsicInst>(&instruction))
        return call->getIntrinsicID() == Intrinsic::ptrmask &&
               may_be_interior(call->getArgOperand(0));
    return isa<IntToPtrInst>(instruction) && is_address_plus_offset(instruction.getOperand(0));
}

static void check_interior_pointer(const Managed &managed, const Instruction &pointer)
{
    if (const Instruction *call = managed.safepoint_crossed_by(pointer))
        managed.complain(pointer,
                         "an interior pointer made by inttoptr or llvm.ptrmask is live "
                         "across a call" +
                             line_of(*call) +
                             ", and would be taken for an object; make it with getelementptr");
}

void check_casts(const Managed &managed)
{
    for (Instruction &instruction : instructions(managed.function)) {
        if (is_cast_from_gc_pointer(&instruction))
            check_cast(managed, instruction);
        else if (hides_interior_pointer(instruction))
            check_interior_pointer(managed, instruction);
    }
}

} // namespace stackmap
