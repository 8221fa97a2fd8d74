/* Writes one statepoint. */
#include "format/pass_output.h"
#include "pass/lower/lower.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Statepoint.h>

namespace stackmap
{

void anchor(IRBuilder<> &builder, Value *value)
{
    CallInst *plain = builder.CreateIntrinsic(Intrinsic::sideeffect, ArrayRef<Type *>(), {});
    builder.CreateCall(plain->getCalledFunction(), {}, OperandBundleDef("stackmap.anchor", value));
    plain->eraseFromParent();
}

Value *opaque_copy(IRBuilder<> &builder, Value *value)
{
    auto *type = FunctionType::get(value->getType(), value->getType(), false);
    return builder.CreateCall(InlineAsm::get(type, "", "=r,0", false), value);
}

bool gets_record(const Instruction &instruction)
{
    return needs_record(instruction) && !isa<IntrinsicInst>(instruction);
}

/* LLVM has no way to list slots as roots, so they follow the deopt values. See pass_output.h. */
static void append_runs(std::vector<Value *> &deopt, ArrayRef<FrameRoot> in_frame,
                        IRBuilder<> &builder)
{
    uint64_t count = 0, flags = 0;
    for (const FrameRoot &root : in_frame) {
        for (const Run &run : root.runs)
            deopt.insert(deopt.end(), {root.alloca, builder.getInt64(run.offset),
                                       builder.getInt64(run.count), builder.getInt64(run.stride)});
        count += root.runs.size();
        flags |= root.is_exposed && !root.runs.empty() ? SM_RUNS_ARE_EXPOSED : 0;
    }
    if (count)
        deopt.insert(deopt.end(),
                     {builder.getInt64(count), builder.getInt64(flags),
                      builder.getInt64(SM_TRAILER_MAGIC_1), builder.getInt64(SM_TRAILER_MAGIC_2)});
}

/* LLVM counts an instruction's operands in 16 bits, and says nothing when that wraps round. */
static void check_size(Job &job, const CallBase &call, ArrayRef<FrameRoot> in_frame,
                       size_t deopt_values, size_t pointers)
{
    constexpr size_t MOST_OPERANDS = 65000;
    uint64_t slots = 0, runs = 0;
    for (const FrameRoot &root : in_frame) {
        slots += count_slots(root.runs);
        runs += root.runs.size();
    }
    /* A value takes up to 4, but each of a run's three constants takes 2. */
    if (slots > SM_MOST_RUN_SLOTS || 4 * deopt_values - 6 * runs + 8 * pointers > MOST_OPERANDS)
        job.refuse(call,
                   "more is live across this call than a record can list; split the function, "
                   "or keep its values on the GC heap");
}

static uint32_t flags_of(const CallBase &call, const Target &target)
{
    bool is_transition =
        call.getOperandBundle(LLVMContext::OB_gc_transition) && !target.faults.lacks_gc_transition;
    bool is_live_in = call.getFnAttr(DEOPT_LOWERING).getValueAsString() == "live-in";
    return static_cast<uint32_t>(is_transition ? StatepointFlags::GCTransition
                                               : StatepointFlags::None) |
           static_cast<uint32_t>(is_live_in ? StatepointFlags::DeoptLiveIn : StatepointFlags::None);
}

static SmallVector<OperandBundleDef>
bundles_for(Job &job, CallBase &call, ArrayRef<Value *> pointers, ArrayRef<FrameRoot> in_frame)
{
    IRBuilder<> builder(&call);
    std::vector<Value *> deopt, live(pointers.begin(), pointers.end());
    if (auto written = call.getOperandBundle(LLVMContext::OB_deopt))
        append_range(deopt, written->Inputs);
    append_runs(deopt, in_frame, builder);
    for (const FrameRoot &root : in_frame) {
        if (root.runs.empty())
            live.push_back(root.alloca);
    }
    check_size(job, call, in_frame, deopt.size(), live.size());

    SmallVector<OperandBundleDef> bundles;
    if (!deopt.empty())
        bundles.emplace_back("deopt", deopt);
    if (flags_of(call, job.target) & static_cast<uint32_t>(StatepointFlags::GCTransition))
        bundles.emplace_back(*call.getOperandBundle(LLVMContext::OB_gc_transition));
    if (!live.empty())
        bundles.emplace_back("gc-live", live);
    return bundles;
}

static Function *statepoint_intrinsic(const CallBase &call)
{
    Module *module = const_cast<Module *>(call.getModule());
    Type *callee = call.getCalledOperand()->getType();
#if LLVM_VERSION_MAJOR >= 20
    return Intrinsic::getOrInsertDeclaration(module, Intrinsic::experimental_gc_statepoint, callee);
#else
    return Intrinsic::getDeclaration(module, Intrinsic::experimental_gc_statepoint, callee);
#endif
}

CallBase &make_statepoint(Job &job, CallBase &call, ArrayRef<Value *> pointers,
                          ArrayRef<FrameRoot> in_frame)
{
    IRBuilder<> builder(&call);
    /* A statepoint whose callee is a later member of a struct would call the first member. */
    Value *callee = call.getCalledOperand();
    if (isa<ExtractValueInst>(callee))
        callee = builder.CreateFreeze(callee);

    constexpr uint64_t USUAL_ID = StatepointDirectives::DefaultStatepointID;
    StatepointDirectives wishes = parseStatepointDirectivesFromAttrs(call.getAttributes());
    SmallVector<Value *> arguments = {builder.getInt64(wishes.StatepointID.value_or(USUAL_ID)),
                                      builder.getInt32(wishes.NumPatchBytes.value_or(0)), callee,
                                      builder.getInt32(call.arg_size()),
                                      builder.getInt32(flags_of(call, job.target))};
    append_range(arguments, call.args());
    arguments.append(2, builder.getInt32(0));

    CallBase &statepoint = *call_in_place_of(call, statepoint_intrinsic(call), arguments,
                                             bundles_for(job, call, pointers, in_frame));
    statepoint.setCallingConv(call.getCallingConv());
    statepoint.addParamAttr(
        GCStatepointInst::CalledFunctionPos,
        Attribute::get(call.getContext(), Attribute::ElementType, call.getFunctionType()));
    for (unsigned i = 0; i < call.arg_size(); i++) {
        for (Attribute attribute : passing_attributes(call, i))
            statepoint.addParamAttr(GCStatepointInst::CallArgsBeginPos + i, attribute);
    }
    for (auto hint : {Attribute::Cold, Attribute::NoReturn, Attribute::NoUnwind}) {
        if (call.hasFnAttr(hint))
            statepoint.addFnAttr(hint);
    }

    if (call.getType()->isEmptyTy()) /* LLVM crashes on a result that takes no register. */
        call.replaceAllUsesWith(Constant::getNullValue(call.getType()));
    if (!call.getType()->isVoidTy() && !call.use_empty()) {
        builder.SetInsertPoint(place_after(call));
        builder.SetCurrentDebugLocation(call.getDebugLoc());
        replace_instruction(call, builder.CreateGCResult(&statepoint, call.getType()));
    } else {
        call.eraseFromParent();
    }
    return statepoint;
}

/* The code generator would join two blocks with a plain branch again, but not with `asm goto`. */
static void cut_before(Instruction &first)
{
    BasicBlock *block = first.getParent(), *rest = block->splitBasicBlock(&first);
    Instruction *branch = block->getTerminator();
    IRBuilder<> builder(branch);
    auto *type = FunctionType::get(builder.getVoidTy(), false);
    builder.CreateCallBr(type, InlineAsm::get(type, "", "", true), rest, {});
    branch->eraseFromParent();
}

/* Some of the code generator's work is quadratic in the statepoints of one block. */
void cut_long_blocks(Function &function)
{
    constexpr unsigned MOST_IN_A_BLOCK = 64;
    gather_allocas(function);
    SmallVector<GCStatepointInst *> statepoints = find_all<GCStatepointInst>(function);
    const BasicBlock *block = nullptr;
    unsigned count = 0;
    for (GCStatepointInst *statepoint : reverse(statepoints)) {
        count = statepoint->getParent() == block ? count + 1 : 1;
        block = statepoint->getParent();
        if (count % MOST_IN_A_BLOCK == 0)
            cut_before(*statepoint);
    }
}

} // namespace stackmap
