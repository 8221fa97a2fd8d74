/* Questions about IR that several steps ask. */
#include "pass/steps.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{

bool is_managed(const Function &function)
{
    return !function.isDeclaration() && function.hasGC() &&
           (function.getGC() == "statepoint-example" || function.getGC() == "coreclr");
}

bool is_gc_pointer(const Type *type)
{
    return type->isPtrOrPtrVectorTy() && type->getPointerAddressSpace() == GC_ADDRESS_SPACE;
}

bool holds_gc_pointer(const Type *type)
{
    if (type->isArrayTy() && !type->getArrayNumElements())
        return false;
    return type->isAggregateType() ? any_of(type->subtypes(), holds_gc_pointer)
                                   : is_gc_pointer(type);
}

bool may_be_interior(const Value *pointer)
{
    SmallSetVector<const Value *, 8> sources;
    sources.insert(pointer);
    for (size_t i = 0; i < sources.size(); i++) {
        const auto *source = dyn_cast<Instruction>(sources[i]);
        const auto *address = dyn_cast_or_null<GetElementPtrInst>(source);
        if (address && !address->hasAllZeroIndices() &&
            !isa<Constant>(address->getPointerOperand()))
            return true;
        if (!isa_and_nonnull<GetElementPtrInst, PHINode, SelectInst, FreezeInst, InsertElementInst,
                             ExtractElementInst, ShuffleVectorInst, InsertValueInst>(source))
            continue;
        for (const Value *operand : source->operands()) {
            if (holds_gc_pointer(operand->getType()))
                sources.insert(operand);
        }
    }
    return false;
}

bool pops_arguments(CallingConv::ID convention)
{
    return convention == CallingConv::Tail || convention == CallingConv::SwiftTail;
}

bool is_guaranteed_tail_call(const CallBase &call)
{
    if (call.isMustTailCall())
        return true;
    if (!call.isTailCall() || !pops_arguments(call.getCallingConv()) ||
        call.getCallingConv() != call.getFunction()->getCallingConv())
        return false;
    const Instruction *next = call.getNextNode();
    while (next->isDebugOrPseudoInst())
        next = next->getNextNode();
    const auto *exit = dyn_cast<ReturnInst>(next);
    return exit && (!exit->getReturnValue() || exit->getReturnValue() == &call);
}

bool is_aarch64(const Function &function)
{
    return Triple(function.getParent()->getTargetTriple()).isAArch64();
}

void Registers::add(Type *type)
{
    if (type->isAggregateType()) {
        for (uint64_t i = type->isArrayTy() ? type->getArrayNumElements() : 1; i > 0; i--) {
            for (Type *part : type->subtypes())
                add(part);
        }
    } else if (auto *lanes = dyn_cast<FixedVectorType>(type)) {
        uint64_t bits = lanes->isPtrOrPtrVectorTy() ? 64 : lanes->getScalarSizeInBits();
        vector += divideCeil(bits * lanes->getNumElements(), 128);
    } else if (type->isIntOrPtrTy()) {
        general += type->isIntegerTy() ? divideCeil(type->getIntegerBitWidth(), 64) : 1;
    } else {
        vector++;
    }
}

/* Those that decide how an argument is passed. Most others are untrue once objects can move. */
AttributeList passing_attributes(const CallBase &call)
{
    AttributeList kept;
    for (unsigned i = 0; i < call.arg_size(); i++) {
        for (Attribute::AttrKind kind :
             {Attribute::ZExt, Attribute::SExt, Attribute::InReg, Attribute::ByVal,
              Attribute::StructRet, Attribute::Nest, Attribute::SwiftSelf, Attribute::SwiftAsync,
              Attribute::Alignment, Attribute::StackAlignment}) {
            Attribute found = call.getAttributes().getParamAttr(i, kind);
            if (!found.isValid() && call.getCalledFunction())
                found = call.getCalledFunction()->getAttributes().getParamAttr(i, kind);
            if (found.isValid())
                kept = kept.addParamAttribute(call.getContext(), ArrayRef(i), found);
        }
    }
    return kept;
}

std::string line_of(const Instruction &instruction)
{
    const DebugLoc &place = instruction.getDebugLoc();
    return place && place.getLine() ? " at line " + std::to_string(place.getLine()) : "";
}

const DataLayout &Managed::layout() const
{
    return function.getParent()->getDataLayout();
}

bool Managed::is_safepoint(const Instruction &instruction) const
{
    const auto *call = dyn_cast<CallBase>(&instruction);
    return call && !call->isInlineAsm() && !callsGCLeafFunction(call, library);
}

/* It goes back along every path from `last`, or from the ends of `block`'s predecessors. */
static const Instruction *search_back(const Managed &managed, const Instruction *last,
                                      const BasicBlock *block, Managed::IsOrigin is_origin)
{
    SmallSetVector<const Instruction *, 8> starts;
    auto add_predecessors = [&](const BasicBlock *of) {
        for (const BasicBlock *before : predecessors(of))
            starts.insert(before->getTerminator());
    };
    if (last)
        starts.insert(last);
    else
        add_predecessors(block);

    for (size_t i = 0; i < starts.size(); i++) {
        const Instruction *at = starts[i];
        for (; at && !is_origin(*at); at = at->getPrevNode()) {
            if (managed.is_safepoint(*at))
                return at;
        }
        if (!at)
            add_predecessors(starts[i]->getParent());
    }
    return nullptr;
}

const Instruction *Managed::safepoint_since(const Instruction &end, IsOrigin is_origin) const
{
    return search_back(*this, end.getPrevNode(), end.getParent(), is_origin);
}

const Instruction *Managed::safepoint_before(const Use &use) const
{
    auto is_definition = [&](const Instruction &at) { return &at == use.get(); };
    if (const auto *phi = dyn_cast<PHINode>(use.getUser()))
        return search_back(*this, phi->getIncomingBlock(use)->getTerminator(), nullptr,
                           is_definition);
    return safepoint_since(*cast<Instruction>(use.getUser()), is_definition);
}

const Instruction *Managed::safepoint_crossed_by(const Value &pointer) const
{
    SmallSetVector<const Value *, 8> reached;
    reached.insert(&pointer);
    for (size_t i = 0; i < reached.size(); i++) {
        for (const Use &use : reached[i]->uses()) {
            if (const Instruction *call = safepoint_before(use))
                return call;
            if (isa<GetElementPtrInst, PHINode, SelectInst, FreezeInst>(use.getUser()))
                reached.insert(use.getUser());
        }
    }
    return nullptr;
}

const Instruction *Managed::safepoint_after(const Instruction &instruction) const
{
    SmallSetVector<const Instruction *, 8> starts;
    starts.insert(&instruction);
    for (size_t i = 0; i < starts.size(); i++) {
        for (const Instruction *at = starts[i]; at; at = at->getNextNode()) {
            if (is_safepoint(*at))
                return at;
        }
        for (const BasicBlock *next : successors(starts[i]->getParent()))
            starts.insert(&next->front());
    }
    return nullptr;
}

} // namespace stackmap
