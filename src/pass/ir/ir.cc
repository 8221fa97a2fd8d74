#include "pass/ir/ir.h"

#include "format/pass_output.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace stackmap
{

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

uint64_t count_members(const Type *aggregate)
{
    return aggregate->isArrayTy() ? aggregate->getArrayNumElements()
                                  : aggregate->getNumContainedTypes();
}

bool passes_gc_pointers(const FunctionType *type)
{
    return any_of(type->subtypes(), holds_gc_pointer);
}

bool uses_gc_pointers(const Function &function)
{
    auto copies_gc_pointers = [](const Argument &argument) {
        return argument.hasByValAttr() && holds_gc_pointer(argument.getParamByValType());
    };
    auto has_gc_pointers = [](const Instruction &instruction) {
        const auto *alloca = dyn_cast<AllocaInst>(&instruction);
        return holds_gc_pointer(instruction.getType()) ||
               (alloca && (holds_gc_pointer(alloca->getAllocatedType()) ||
                           alloca->getMetadata(STACK_OBJECT)));
    };
    return passes_gc_pointers(function.getFunctionType()) ||
           any_of(function.args(), copies_gc_pointers) ||
           any_of(instructions(function), has_gc_pointers);
}

bool merges_pointers(const Value *value)
{
    if (const auto *intrinsic = dyn_cast<IntrinsicInst>(value))
        return intrinsic->doesNotAccessMemory() && /* Such as llvm.vector.reverse. */
               intrinsic->getIntrinsicID() != Intrinsic::experimental_gc_get_pointer_base;
    return isa<PHINode, SelectInst, FreezeInst, BitCastInst, InsertElementInst, ExtractElementInst,
               ShuffleVectorInst, InsertValueInst>(value);
}

bool is_managed(const Function &function)
{
    return function.hasGC() && (function.getGC() == STRATEGY || function.getGC() == LLVM_STRATEGY ||
                                function.getGC() == "coreclr");
}

/* A name that starts with .text is only a hint, as is the one that clang gives constructors. */
bool has_own_section(const Function &function)
{
    StringRef name = function.getSection();
    return function.hasSection() && name != SM_MANAGED_SECTION &&
           !name.starts_with("__TEXT," SM_MACH_O_MANAGED_SECTION) &&
           name != SM_COFF_MANAGED_SECTION && !name.starts_with(".text") &&
           !name.starts_with("__TEXT,__StaticInit");
}

bool has_flag(const Module &module, StringRef name)
{
    auto *flag = mdconst::dyn_extract_or_null<ConstantInt>(module.getModuleFlag(name));
    return flag && !flag->isZero();
}

bool has_tagged_values(const Module &module)
{
    return has_flag(module, TAGGED_FLAG);
}

bool returns_twice(const Instruction &instruction)
{
    const auto *call = dyn_cast<CallBase>(&instruction);
    return call && (call->hasFnAttr(Attribute::ReturnsTwice) ||
                    call->getIntrinsicID() == Intrinsic::eh_sjlj_setjmp);
}

static bool runs_other_code(const Function &intrinsic)
{
    Intrinsic::ID id = intrinsic.getIntrinsicID();
    return id == Intrinsic::experimental_gc_statepoint ||
           id == Intrinsic::experimental_deoptimize || id == Intrinsic::coro_resume ||
           id == Intrinsic::coro_destroy || intrinsic.getName().starts_with("llvm.coro.await");
}

/* Objects may have moved by setjmp's second return, though it never collects itself. */
bool is_safepoint(const Instruction &instruction)
{
    const auto *call = dyn_cast<CallBase>(&instruction);
    if (!call || call->isInlineAsm())
        return false;
    if (returns_twice(*call))
        return true;
    if (const Function *callee = call->getCalledFunction(); callee && callee->isIntrinsic())
        return runs_other_code(*callee);
    return !call->hasFnAttr(LEAF) || call->getOperandBundle(LLVMContext::OB_deopt);
}

bool has_safepoint(const Function &function)
{
    return any_of(instructions(function), is_safepoint);
}

bool is_jump(const Instruction &instruction)
{
    return isa<CallInst>(instruction) && cast<CallInst>(instruction).isMustTailCall();
}

bool needs_record(const Instruction &instruction)
{
    return is_safepoint(instruction) && !is_jump(instruction) && !returns_twice(instruction);
}

Function *known_callee(const CallBase &call)
{
    Function *callee = call.getCalledFunction();
    return callee && callee->hasExactDefinition() ? callee : nullptr;
}

Argument *known_parameter(const Use &argument)
{
    const auto *call = dyn_cast<CallBase>(argument.getUser());
    Function *callee = call && call->isArgOperand(&argument) ? known_callee(*call) : nullptr;
    unsigned number = argument.getOperandNo();
    return callee && number < callee->arg_size() && !call->isByValArgument(number)
               ? callee->getArg(number)
               : nullptr;
}

/* No C compiler writes a function of these conventions, so the callee is IR, as its caller is. */
bool calls_managed_code(const CallBase &call)
{
    CallingConv::ID convention = call.getCallingConv();
    const auto *callee = dyn_cast<Function>(call.getCalledOperand());
    return convention == CallingConv::Fast || convention == CallingConv::Tail ||
           convention == CallingConv::GHC || call.hasFnAttr(MANAGED_CALLEE) ||
           (callee && is_managed(*callee) && !callee->isInterposable());
}

bool must_keep(const CallBase &call, unsigned argument)
{
    return !calls_managed_code(call) && !call.isByValArgument(argument) &&
           !call.getAttributes().hasParamAttr(argument, NOT_KEPT);
}

SmallVector<Value *> gc_pointers_of(Function &function)
{
    SmallVector<Value *> pointers(make_pointer_range(function.args()));
    append_range(pointers, make_pointer_range(instructions(function)));
    erase_if(pointers, [](const Value *value) { return !is_gc_pointer(value->getType()); });
    return pointers;
}

Instruction *start_of(Function &function)
{
    return &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
}

Instruction *place_after(Value &value)
{
    if (auto *argument = dyn_cast<Argument>(&value))
        return start_of(*argument->getParent());
    auto &instruction = cast<Instruction>(value);
    if (instruction.isTerminator())
        return &*instruction.getSuccessor(0)->getFirstInsertionPt();
    return isa<PHINode>(instruction) ? &*instruction.getParent()->getFirstInsertionPt()
                                     : instruction.getNextNode();
}

Instruction *place_of(const Use &use)
{
    auto *phi = dyn_cast<PHINode>(use.getUser());
    return phi ? phi->getIncomingBlock(use)->getTerminator() : cast<Instruction>(use.getUser());
}

AllocaInst *add_alloca(Function &function, Type *type)
{
    BasicBlock &entry = function.getEntryBlock();
    IRBuilder<> builder(&entry, entry.begin());
    builder.SetCurrentDebugLocation({});
    return builder.CreateAlloca(type);
}

void move_to_entry(AllocaInst &alloca)
{
    BasicBlock &entry = alloca.getFunction()->getEntryBlock();
    if (&entry.front() != &alloca)
        alloca.moveBefore(entry, entry.begin());
}

void gather_allocas(Function &function)
{
    BasicBlock &entry = function.getEntryBlock();
    Instruction *start = start_of(function);
    for (Instruction &later : make_early_inc_range(make_range(start->getIterator(), entry.end()))) {
        if (isa<AllocaInst>(later) && cast<AllocaInst>(later).isStaticAlloca())
            later.moveBefore(entry, start->getIterator());
    }
}

void replace_instruction(Instruction &old, Value *replacement)
{
    if (isa<Instruction>(replacement) && !replacement->hasName())
        replacement->takeName(&old);
    old.replaceAllUsesWith(replacement);
    old.eraseFromParent();
}

void replace_use(Use &use, Value *replacement)
{
    if (auto *phi = dyn_cast<PHINode>(use.getUser()))
        phi->setIncomingValueForBlock(phi->getIncomingBlock(use), replacement);
    else
        use = replacement;
}

void add_attribute(CallBase &call, StringRef name, StringRef value)
{
    call.addFnAttr(Attribute::get(call.getContext(), name, value));
}

void give_own_normal_block(InvokeInst &invoke)
{
    if (!invoke.getNormalDest()->getUniquePredecessor())
        SplitCriticalEdge(&invoke, 0);
    FoldSingleEntryPHINodes(invoke.getNormalDest());
}

CallBase *call_in_place_of(CallBase &old, FunctionCallee callee, ArrayRef<Value *> arguments,
                           ArrayRef<OperandBundleDef> bundles)
{
    IRBuilder<> builder(&old);
    auto *invoke = dyn_cast<InvokeInst>(&old);
    if (!invoke)
        return builder.CreateCall(callee, arguments, bundles);
    CallBase *made = builder.CreateInvoke(callee, invoke->getNormalDest(), invoke->getUnwindDest(),
                                          arguments, bundles);
    made->copyMetadata(old, {LLVMContext::MD_prof});
    return made;
}

SmallVector<OperandBundleDef> bundles_of(const CallBase &call)
{
    SmallVector<OperandBundleDef> bundles;
    call.getOperandBundlesAsDefs(bundles);
    return bundles;
}

AttributeSet passing_attributes(const CallBase &call, unsigned argument)
{
    AttrBuilder kept(call.getContext());
    const Function *callee = call.getCalledFunction();
    for (Attribute::AttrKind kind :
         {Attribute::ZExt, Attribute::SExt, Attribute::InReg, Attribute::ByVal,
          Attribute::StructRet, Attribute::Nest, Attribute::SwiftSelf, Attribute::SwiftAsync,
          Attribute::SwiftError, Attribute::StackAlignment, Attribute::Alignment}) {
        Attribute found = call.getAttributes().getParamAttr(argument, kind);
        if (!found.isValid() && callee)
            found = callee->getAttributes().getParamAttr(argument, kind);
        if (found.isValid() && (kind != Attribute::Alignment || call.isByValArgument(argument)))
            kept.addAttribute(found);
    }
    return AttributeSet::get(call.getContext(), kept);
}

} // namespace stackmap
