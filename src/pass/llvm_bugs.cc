/* The faults of LLVM that docs/frames.md lists. Each is avoided, or else is a compile error. */
#include "pass/steps.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{

constexpr int RELEASE = LLVM_VERSION_MAJOR;
constexpr StringLiteral SAVED_ATTRIBUTES = "stackmap-attributes";

/* About how many words of arguments go on the stack, in a call that `caller` makes or takes. */
static uint64_t stack_words(const Function &caller, FunctionType *type, AttributeList attributes,
                            uint64_t general_registers = 0)
{
    const DataLayout &layout = caller.getParent()->getDataLayout();
    Registers needed;
    uint64_t by_value = 0;
    for (unsigned i = 0; i < type->getNumParams(); i++) {
        if (Type *copied = attributes.getParamByValType(i))
            by_value += divideCeil(layout.getTypeAllocSize(copied), WORD);
        else if (!attributes.hasParamAttr(i, Attribute::SwiftSelf) &&
                 !attributes.hasParamAttr(i, Attribute::SwiftAsync))
            needed.add(type->getParamType(i));
    }
    if (!general_registers)
        general_registers = is_aarch64(caller) ? 8 : 6;
    return by_value + needed.general - std::min(needed.general, general_registers) + needed.vector -
           std::min<uint64_t>(needed.vector, 8);
}

static uint64_t stack_words(const CallBase &call)
{
    return stack_words(*call.getFunction(), call.getFunctionType(), call.getAttributes());
}

static uint64_t stack_words(const Function &function)
{
    return stack_words(function, function.getFunctionType(), function.getAttributes());
}

static bool is_growing_tail_call(const Instruction &instruction)
{
    const auto *call = dyn_cast<CallBase>(&instruction);
    return call && is_guaranteed_tail_call(*call) &&
           stack_words(*call) > stack_words(*call->getFunction());
}

static bool signs_return_address(const Function &function)
{
    if (function.hasFnAttribute("sign-return-address"))
        return function.getFnAttribute("sign-return-address").getValueAsString() != "none";
    auto *flag = mdconst::extract_or_null<ConstantInt>(
        function.getParent()->getModuleFlag("sign-return-address"));
    return flag && !flag->isZero();
}

void check_tail_calls(Function &function, const Complaint &complain)
{
    bool is_popping = pops_arguments(function.getCallingConv());
    bool is_regcall = function.getCallingConv() == CallingConv::X86_RegCall;
    if (!is_popping && !is_regcall)
        return;
    if (RELEASE >= 19 && is_aarch64(function) && is_popping && signs_return_address(function) &&
        stack_words(function))
        complain(function.front().front(),
                 "LLVM miscompiles a tailcc function that has stack arguments and signs its return "
                 "address; pass at most 8 arguments, or do not sign it");
    if (is_aarch64(function))
        return;
    for (Instruction &instruction : instructions(function)) {
        auto *call = dyn_cast<CallInst>(&instruction);
        if (RELEASE >= 22 && is_popping && is_growing_tail_call(instruction))
            complain(instruction, "LLVM 22 loses the stack arguments of a tail call that has more "
                                  "of them than its caller; give both the same number");
        /* Its eighth general register is r12. */
        if (RELEASE < 22 && is_regcall && call && call->isMustTailCall() &&
            stack_words(function, call->getFunctionType(), call->getAttributes(), 7))
            complain(instruction, "LLVM before 22 corrupts r12 to r15 in an x86_regcallcc tail "
                                  "call; pass at most 7 integers and pointers");
    }
}

static bool has_register_roots()
{
    cl::Option *option = cl::getRegisteredOptions().lookup("max-registers-for-gc-values");
    return option && static_cast<cl::opt<unsigned> *>(option)->getValue();
}

static const char *bug_in_safepoint(const CallBase &call, bool is_unoptimised)
{
    const Function *callee = call.getCalledFunction();
    bool pops = pops_arguments(call.getCallingConv());
    if (RELEASE == 19 && pops && isa<InvokeInst>(call) && callee &&
        any_of(instructions(callee), is_growing_tail_call))
        return "LLVM 19 can crash after an exception from a callee whose tail call has more stack "
               "arguments than the callee itself; give both the same number";
    if (RELEASE == 19 &&
        any_of(call.args(),
               [](const Value *argument) {
                   return argument->getType()->isVectorTy() && is_gc_pointer(argument->getType());
               }) &&
        is_aarch64(*call.getFunction()))
        return "LLVM 19 can crash on a statepoint with a vector of GC pointers as an argument; "
               "pass them singly";
    if (!pops || !is_aarch64(*call.getFunction()) || !stack_words(call))
        return nullptr;
    if (is_unoptimised)
        return "without optimisation, LLVM miscompiles a tailcc call with stack arguments; pass at "
               "most 8 arguments, or use -O1";
    if (RELEASE >= 19 && has_register_roots())
        return "with register roots, LLVM can leave a stale root after a tailcc call with stack "
               "arguments; pass at most 8 arguments, or keep roots out of registers";
    return nullptr;
}

void check_for_llvm_bugs(const Managed &managed, bool is_unoptimised)
{
    is_unoptimised |= managed.function.hasOptNone();
    for (Instruction &instruction : instructions(managed.function)) {
        if (!managed.is_safepoint(instruction) || isa<GCStatepointInst>(instruction))
            continue;
        if (const char *bug = bug_in_safepoint(cast<CallBase>(instruction), is_unoptimised))
            managed.complain(instruction, bug);
    }
}

static Constant *with_null_for_undefined(Constant *value)
{
    if (!holds_gc_pointer(value->getType()))
        return value;
    if (isa<UndefValue>(value))
        return Constant::getNullValue(value->getType());
    if (!isa<ConstantAggregate>(value))
        return value;
    SmallVector<Constant *> parts;
    for (Value *part : value->operands())
        parts.push_back(with_null_for_undefined(cast<Constant>(part)));
    if (auto *fields = dyn_cast<StructType>(value->getType()))
        return ConstantStruct::get(fields, parts);
    auto *array = dyn_cast<ArrayType>(value->getType());
    return array ? ConstantArray::get(array, parts) : ConstantVector::get(parts);
}

/*
 * An undefined pointer is whatever a register held, and its receiver would make that a root. LLVM
 * 16 also crashes on an undefined root.
 */
void null_undefined_pointers(Function &function)
{
    for (Instruction &instruction : instructions(function)) {
        for (Use &operand : instruction.operands()) {
            if (auto *constant = dyn_cast<Constant>(operand))
                operand = with_null_for_undefined(constant);
        }
    }
}

/* On AArch64, the caller would use its own copy of the argument in place of the result. */
void forget_returned_pointers(const Managed &caller)
{
    for (Instruction &instruction : instructions(caller.function)) {
        if (!caller.is_safepoint(instruction))
            continue;
        auto &call = cast<CallBase>(instruction);
        for (unsigned i = 0; i < call.arg_size(); i++) {
            if (!is_gc_pointer(call.getArgOperand(i)->getType()))
                continue;
            call.removeParamAttr(i, Attribute::Returned);
            if (Function *callee = call.getCalledFunction())
                callee->removeParamAttr(i, Attribute::Returned);
        }
    }
}

/*
 * Without optimisation, a block whose branch the code generator folds away is kept, with wrong
 * unwind data. The generator works on one block at a time, so a branch on its own is never folded.
 */
void keep_branches_from_folding(Function &function)
{
    for (BasicBlock &block : make_early_inc_range(function)) {
        Instruction *branch = block.getTerminator();
        if (isa<BranchInst, SwitchInst>(branch) && branch->getNumSuccessors() > 1)
            block.splitBasicBlock(branch);
    }
}

static bool is_scalable_gc_vector(const Value *value)
{
    return isa<ScalableVectorType>(value->getType()) && is_gc_pointer(value->getType());
}

/* The rewrite would do this itself, but with a vector of fixed length. */
static void splat_scalar_bases(Function &function)
{
    for (Instruction &address : instructions(function)) {
        auto *lanes = dyn_cast<ScalableVectorType>(address.getType());
        if (lanes && isa<GetElementPtrInst>(address) &&
            !address.getOperand(0)->getType()->isVectorTy())
            address.setOperand(0, IRBuilder<>(&address).CreateVectorSplat(lanes->getElementCount(),
                                                                          address.getOperand(0)));
    }
}

/*
 * A map cannot describe an SVE vector. The vectoriser makes one from a scalar ahead of a loop that
 * may have a call or a poll, so it is made again at each use after one.
 */
void remake_scalable_vectors(const Managed &managed)
{
    splat_scalar_bases(managed.function);
    SmallVector<Instruction *> users(make_pointer_range(instructions(managed.function)));
    SmallVector<WeakTrackingVH> remade;
    while (!users.empty()) {
        Instruction *user = users.pop_back_val();
        auto *phi = dyn_cast<PHINode>(user);
        for (Use &use : user->operands()) {
            if (!is_scalable_gc_vector(use) || isa<Constant>(use))
                continue;
            bool is_argument = managed.is_safepoint(*user);
            const Instruction *call = is_argument ? user : managed.safepoint_before(use);
            if (!call)
                continue;
            if (is_argument || !isa<ShuffleVectorInst, InsertElementInst, GetElementPtrInst>(use))
                return managed.complain(
                    *call, "a scalable vector of GC pointers is passed to this call, or is live "
                           "across it or across a poll; use fixed vectors, or give the loop "
                           "llvm.loop.vectorize.scalable.enable false");
            remade.emplace_back(use);
            IRBuilder<> builder(phi ? phi->getIncomingBlock(use)->getTerminator() : user);
            users.push_back(builder.Insert(cast<Instruction>(use)->clone()));
            if (phi)
                phi->setIncomingValueForBlock(phi->getIncomingBlock(use), users.back());
            else
                use = users.back();
        }
    }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(remade);
}

/* The rewrite crashes when it seeks the object that one of these points into. */
static void hide_unknown_sources(Function &function)
{
    for (Instruction &source : make_early_inc_range(instructions(function))) {
        if (!isa<VAArgInst, AtomicRMWInst>(source) || !is_gc_pointer(source.getType()))
            continue;
        CallInst *copy = opaque_copy(&source, source.getType(), source.getNextNode());
        source.replaceUsesWithIf(copy, [&](const Use &use) { return use.getUser() != copy; });
    }
}

void avoid_llvm_bugs(const Managed &managed, SmallVectorImpl<AttributeList> &saved_attributes)
{
    hide_unknown_sources(managed.function);
    for (Instruction &instruction : instructions(managed.function)) {
        if (!managed.is_safepoint(instruction) || isa<GCStatepointInst>(instruction))
            continue;
        /* A statepoint whose callee is a later field of a struct calls the first field. */
        auto &call = cast<CallBase>(instruction);
        if (isa<ExtractValueInst>(call.getCalledOperand()))
            call.setCalledOperand(IRBuilder<>(&call).CreateFreeze(call.getCalledOperand()));

        /* The rewrite drops the callee's own attributes, and in LLVM 16 the call's as well. */
        AttributeList passing = passing_attributes(call);
        if (passing.isEmpty())
            continue;
        call.addFnAttr(Attribute::get(call.getContext(), SAVED_ATTRIBUTES,
                                      std::to_string(saved_attributes.size())));
        saved_attributes.push_back(passing);
    }
}

void mend_statepoint(GCStatepointInst &statepoint, ArrayRef<AttributeList> saved_attributes)
{
    Attribute saved = statepoint.getAttributes().getFnAttr(SAVED_ATTRIBUTES);
    size_t number;
    if (!saved.isValid() || saved.getValueAsString().getAsInteger(10, number))
        return;
    statepoint.setAttributes(
        statepoint.getAttributes().removeFnAttribute(statepoint.getContext(), SAVED_ATTRIBUTES));
    for (unsigned i = 0; i < statepoint.actual_arg_size(); i++) {
        for (Attribute attribute : saved_attributes[number].getParamAttrs(i))
            statepoint.addParamAttr(GCStatepointInst::CallArgsBeginPos + i, attribute);
    }
}

} // namespace stackmap
