/*
 * A statepoint that the front end wrote lists only what it thought of, and the optimiser does not
 * understand it. It becomes a call like any other, and gets its statepoint again later.
 */
#include "pass/ir/bases.h"
#include "pass/ir/placeholders.h"
#include "pass/prepare/prepare.h"

#include <llvm/IR/Statepoint.h>

namespace stackmap
{

/* The IR need not show how the two are related, as when both are parameters. */
static void undo_relocation(GCRelocateInst &relocation, GCStatepointInst &statepoint)
{
    Value *base = relocation.getBasePtr(), *derived = relocation.getDerivedPtr();
    if (base != derived && is_gc_pointer(base->getType()) &&
        base->getType() == derived->getType()) {
        IRBuilder<> builder(&statepoint);
        derived =
            builder.CreateGEP(builder.getInt8Ty(), base, distance_from(builder, base, derived));
    }
    relocation.replaceAllUsesWith(
        IRBuilder<>(&relocation).CreatePointerCast(derived, relocation.getType()));
    relocation.eraseFromParent();
}

static void undo_statepoint(GCStatepointInst &statepoint)
{
    for (const GCRelocateInst *relocation : statepoint.getGCRelocates())
        undo_relocation(*const_cast<GCRelocateInst *>(relocation), statepoint);

    SmallVector<Value *> arguments(statepoint.actual_args());
    SmallVector<OperandBundleDef> bundles = bundles_of(statepoint);
    if (statepoint.getFlags() & static_cast<uint64_t>(StatepointFlags::GCTransition) &&
        !statepoint.getOperandBundle(LLVMContext::OB_gc_transition))
        bundles.emplace_back("gc-transition", ArrayRef<Value *>());
    auto *type =
        cast<FunctionType>(statepoint.getParamElementType(GCStatepointInst::CalledFunctionPos));
    CallBase *call = call_in_place_of(statepoint, {type, statepoint.getActualCalledOperand()},
                                      arguments, bundles);
    call->setCallingConv(statepoint.getCallingConv());
    for (unsigned i = 0; i < arguments.size(); i++) {
        for (Attribute attribute :
             statepoint.getAttributes().getParamAttrs(GCStatepointInst::CallArgsBeginPos + i))
            call->addParamAttr(i, attribute);
    }
    call->setIsNoInline();
    add_attribute(*call, STATEPOINT_ID, std::to_string(statepoint.getID()));
    if (statepoint.getNumPatchBytes())
        add_attribute(*call, PATCH_BYTES, std::to_string(statepoint.getNumPatchBytes()));
    if (statepoint.getFlags() & static_cast<uint64_t>(StatepointFlags::DeoptLiveIn))
        add_attribute(*call, DEOPT_LOWERING, "live-in");

    for (User *result : make_early_inc_range(statepoint.users()))
        replace_instruction(*cast<Instruction>(result), call);
    statepoint.eraseFromParent();
}

static void adopt_stack_objects(Job &job, CallBase &call)
{
    OperandBundleUse live = *call.getOperandBundle(LLVMContext::OB_gc_live);
    for (Value *listed : live.Inputs) {
        if (auto *alloca = dyn_cast<AllocaInst>(listed))
            pin_as_stack_object(*alloca);
        else if (!is_gc_pointer(listed->getType()))
            job.refuse(call,
                       "\"gc-live\" names what is neither a GC pointer nor an alloca; name the "
                       "alloca itself, or leave it out");
    }
    CallBase *plain = CallBase::removeOperandBundle(&call, LLVMContext::OB_gc_live);
    replace_instruction(call, IRBuilder<>(&call).Insert(plain));
}

/* A function's landing pads must all have one type, also after inlining. */
static void give_usual_type(LandingPadInst &pad)
{
    IRBuilder<> builder(&pad);
    pad.mutateType(StructType::get(builder.getPtrTy(), builder.getInt32Ty()));
}

void undo_statepoints(Job &job, Function &function)
{
    for (GCStatepointInst *statepoint : find_all<GCStatepointInst>(function))
        undo_statepoint(*statepoint);
    for (CallBase *call : find_all<CallBase>(function)) {
        if (call->getOperandBundle(LLVMContext::OB_gc_live))
            adopt_stack_objects(job, *call);
    }
    for (LandingPadInst *pad : find_all<LandingPadInst>(function)) {
        if (pad->getType()->isTokenTy())
            give_usual_type(*pad);
    }
}

} // namespace stackmap
