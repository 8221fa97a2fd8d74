/*
 * Some calls cannot be statepoints, or would leave a frame that no scan could read. Each goes
 * through a *thunk*: a C function without roots, which makes the call and returns what it gave.
 */
#include "pass/lower/lower.h"

namespace stackmap
{

static bool belongs_to_statepoint(const OperandBundleDef &bundle)
{
    return bundle.getTag() == "deopt" || bundle.getTag() == "gc-transition";
}

namespace
{

/* What of a frame decides whether it can be found again after a call. */
struct Frame {
    bool is_over_aligned, has_variable_alloca, must_lack_frame_pointer;
};

} // namespace

/* LLVM miscompiles a statepoint that has a `swifterror` argument. */
static const Use *error_of(const CallBase &call)
{
    const Use *found = find_if(call.args(), [](const Value *one) { return one->isSwiftError(); });
    return found == call.arg_end() ? nullptr : found;
}

/* The call gets a new variable, into which the old one is copied, and back afterwards. */
static void lend_error(CallBase &call, unsigned argument, bool is_swifterror)
{
    IRBuilder<> builder(&call);
    Value *old = call.getArgOperand(argument);
    AllocaInst *lent = add_alloca(*call.getFunction(), builder.getPtrTy());
    lent->setSwiftError(is_swifterror);
    builder.CreateStore(builder.CreateLoad(builder.getPtrTy(), old), lent);
    call.setArgOperand(argument, lent);
    builder.SetInsertPoint(place_after(call));
    builder.CreateStore(builder.CreateLoad(builder.getPtrTy(), lent), old);
}

/* LLVM has no statepoint for a call through a register that is hardened against speculation. */
static bool is_hardened(const CallBase &call)
{
    StringRef features = call.getFunction()->getFnAttribute("target-features").getValueAsString();
    const Function *callee = call.getCalledFunction();
    return (features.contains("+retpoline") || features.contains("+lvi-cfi")) &&
           (!callee || callee->hasFnAttribute(Attribute::NonLazyBind));
}

/*
 * A callee that pops its arguments can leave the stack pointer anywhere. The frame pointer then
 * finds the frame, but not slots that are aligned, and a landing pad trusts the stack pointer.
 */
static bool needs_thunk(const CallBase &call, const Frame &frame, const Target &target)
{
    CallingConv::ID convention = call.getCallingConv();
    if (call.hasFnAttr(PATCH_BYTES) || call.getIntrinsicID())
        return false;
    return call.getFunctionType()->isVarArg() || is_hardened(call) || error_of(call) ||
           !target.returns_in_registers(call.getType(), convention) ||
           !all_of(bundles_of(call), belongs_to_statepoint) ||
           target.destroys_frame_pointer(convention) ||
           (target.destroys_base_pointer(convention) && frame.has_variable_alloca) ||
           (pops_arguments(convention) &&
            (isa<InvokeInst>(call) || frame.is_over_aligned || frame.must_lack_frame_pointer));
}

/* The call's operands that are not constants become the thunk's parameters, after `result`. */
static Function *make_thunk(CallBase &call, SmallVectorImpl<Value *> &arguments,
                            const Target &target)
{
    bool has_result_buffer = !arguments.empty();
    SmallVector<OperandBundleDef> bundles = bundles_of(call);
    erase_if(bundles, belongs_to_statepoint);
    CallInst *inner = CallInst::Create(call.getFunctionType(), call.getCalledOperand(),
                                       SmallVector<Value *>(call.args()), bundles);
    inner->setCallingConv(call.getCallingConv());
    for (unsigned i = 0; i < call.arg_size(); i++) {
        for (Attribute attribute : passing_attributes(call, i))
            inner->addParamAttr(i, attribute);
        /* On AArch64 the thunk would return its own, stale copy of such an argument. */
        if (Function *callee = call.getCalledFunction(); callee && i < callee->arg_size())
            callee->removeParamAttr(i, Attribute::Returned);
    }
    auto varying =
        make_filter_range(inner->operands(), [](Value *one) { return !isa<Constant>(one); });
    append_range(arguments, varying);

    SmallVector<Type *> types;
    for (const Value *argument : arguments)
        types.push_back(argument->getType());
    Type *result = has_result_buffer ? Type::getVoidTy(call.getContext()) : call.getType();
    Function *thunk =
        add_helper(*call.getFunction(), FunctionType::get(result, types, false), "stackmap.thunk");

    unsigned next = has_result_buffer;
    for (Use &operand : varying)
        operand = thunk->getArg(next++);
    IRBuilder<> builder(&thunk->getEntryBlock());
    builder.Insert(inner);
    if (has_result_buffer)
        builder.CreateAlignedStore(inner, thunk->getArg(0), Align(WORD));
    builder.CreateRet(result->isVoidTy() ? nullptr : inner);
    for (unsigned i = 0; i < inner->arg_size(); i++) {
        if (inner->paramHasAttr(i, Attribute::SwiftError))
            lend_error(*inner, i, true);
    }
    if (target.destroys_base_pointer(call.getCallingConv()))
        thunk->addFnAttr("frame-pointer", "none");
    else
        shape_frame(*thunk, target);
    return thunk;
}

static void call_through_thunk(CallBase &call, const Target &target)
{
    /* No collection sees a result there, so its type hides the GC pointers. */
    SmallVector<Value *> arguments;
    AllocaInst *buffer = nullptr;
    if (!target.returns_in_registers(call.getType(), CallingConv::C)) {
        uint64_t size = call.getModule()->getDataLayout().getTypeAllocSize(call.getType());
        buffer = add_alloca(*call.getFunction(), ArrayType::get(Type::getInt64Ty(call.getContext()),
                                                                divideCeil(size, WORD)));
        arguments.push_back(buffer);
    }
    if (auto *invoke = dyn_cast<InvokeInst>(&call))
        give_own_normal_block(*invoke);
    if (const Use *error = error_of(call))
        lend_error(call, error->getOperandNo(), false);
    Function *thunk = make_thunk(call, arguments, target);

    SmallVector<OperandBundleDef> bundles = bundles_of(call);
    erase_if(bundles, [](const auto &bundle) { return !belongs_to_statepoint(bundle); });
    CallBase *outer = call_in_place_of(call, thunk, arguments, bundles);
    for (StringRef name : {STATEPOINT_ID, DEOPT_LOWERING}) {
        if (call.hasFnAttr(name))
            outer->addFnAttr(call.getFnAttr(name));
    }
    SmallPtrSet<const Value *, 8> kept;
    for (const Use &argument : call.args()) {
        if (must_keep(call, argument.getOperandNo()))
            kept.insert(argument);
    }
    for (Use &passed : outer->args()) {
        if (!kept.count(passed))
            outer->addParamAttr(passed.getOperandNo(), Attribute::get(call.getContext(), NOT_KEPT));
    }
    Value *result = outer;
    if (buffer)
        result =
            IRBuilder<>(place_after(call)).CreateAlignedLoad(call.getType(), buffer, Align(WORD));
    replace_instruction(call, result);
}

void route_through_thunks(Function &function, const Target &target)
{
    Frame frame = {is_over_aligned(function),
                   has_variable_alloca(function) ||
                       needs_slots_counted_from_frame(function, target),
                   must_lack_frame_pointer(function, target)};
    for (CallBase *call : find_all<CallBase>(function, needs_record)) {
        if (!is_assigned(call->getCallingConv()))
            call->setCallingConv(CallingConv::C);
        if (needs_thunk(*call, frame, target))
            call_through_thunk(*call, target);
    }
}

} // namespace stackmap
