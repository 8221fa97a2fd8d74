/*
 * A safepoint may read and write the whole heap, every root, and where every object is. LLVM
 * assumes that of any call, unless an attribute says less. This removes all that does.
 */
#include "pass/ir/leaves.h"
#include "pass/ir/placeholders.h"
#include "pass/prepare/prepare.h"

#include <llvm/IR/MDBuilder.h>
#if __has_include(<llvm/IR/AttributeMask.h>)
#include <llvm/IR/AttributeMask.h>
#endif

namespace stackmap
{

/* By name, as not every release has each. */
static AttributeMask mask_of(std::initializer_list<StringRef> names)
{
    AttributeMask mask;
    for (StringRef name : names) {
        if (Attribute::isExistingAttribute(name))
            mask.addAttribute(Attribute::getAttrKindFromName(name));
        else
            mask.addAttribute(name);
    }
    return mask;
}

namespace
{

struct Claims {
    /* These let a load rise above the test that says that it gives a GC pointer. */
    AttributeMask of_gc_pointer =
        mask_of({"dereferenceable", "dereferenceable_or_null", "writable"});

    /* The collector reads a new object, though its address has gone nowhere. */
    AttributeMask of_allocator = mask_of({"allockind", "allocsize", "alloc-family"});

    AttributeMask of_safepoint =
        mask_of({"memory", "nofree", "nosync", "nocallback", "speculatable"});
    AttributeMask of_safepoints_parameter =
        mask_of({"noalias", "nofree", "writable", "dead_on_unwind", "dead_on_return", "initializes",
                 "allocptr", "returned"});
};

} // namespace

static AttributeList true_attributes(LLVMContext &context, AttributeList list, Type *result,
                                     ArrayRef<Type *> parameters, bool may_collect)
{
    static const Claims claims;
    if (list.isEmpty())
        return list;
    for (unsigned i = 0; i < parameters.size(); i++) {
        if (is_gc_pointer(parameters[i]))
            list = list.removeParamAttributes(context, i, claims.of_gc_pointer);
        if (may_collect)
            list = list.removeParamAttributes(context, i, claims.of_safepoints_parameter);
    }
    if (is_gc_pointer(result))
        list = list.removeRetAttributes(context, claims.of_gc_pointer);
    if (may_collect || is_gc_pointer(result))
        list = list.removeRetAttribute(context, Attribute::NoAlias)
                   .removeFnAttributes(context, claims.of_allocator);
    if (may_collect)
        return list.removeFnAttributes(context, claims.of_safepoint);

    /* A leaf may still convert. */
    if (!list.hasFnAttr(Attribute::Memory) ||
        (!holds_gc_pointer(result) && none_of(parameters, holds_gc_pointer)))
        return list;
    MemoryEffects effects =
        list.getMemoryEffects() | MemoryEffects::inaccessibleMemOnly(ModRefInfo::Ref);
    return list.removeFnAttribute(context, Attribute::Speculatable)
        .addFnAttribute(context, Attribute::getWithMemoryEffects(context, effects));
}

static void correct_call(CallBase &call)
{
    SmallVector<Type *> types;
    for (const Value *argument : call.args())
        types.push_back(argument->getType());
    bool may_collect = is_safepoint(call);
    call.setAttributes(true_attributes(call.getContext(), call.getAttributes(), call.getType(),
                                       types, may_collect));
    if (may_collect)
        call.setAAMetadata(AAMDNodes());
}

/* A collection changes a field that the program never does, and frees the old copy. */
static void correct_access(Instruction &access)
{
    for (unsigned kind : {LLVMContext::MD_invariant_load, LLVMContext::MD_invariant_group,
                          LLVMContext::MD_dereferenceable, LLVMContext::MD_dereferenceable_or_null})
        access.setMetadata(kind, nullptr);
    if (MDNode *tag = access.getMetadata(LLVMContext::MD_tbaa); tag && tag->getNumOperands() > 3)
        access.setMetadata(LLVMContext::MD_tbaa,
                           MDBuilder(access.getContext()).createMutableTBAAAccessTag(tag));
}

static bool is_claim_about_memory(const IntrinsicInst &call)
{
    return call.getIntrinsicID() == Intrinsic::invariant_start ||
           call.getIntrinsicID() == Intrinsic::invariant_end ||
           (call.getIntrinsicID() == Intrinsic::assume && call.getOperandBundle("dereferenceable"));
}

static void correct_body(Function &function)
{
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
        if (intrinsic && is_claim_about_memory(*intrinsic)) {
            if (!intrinsic->use_empty())
                intrinsic->replaceAllUsesWith(PoisonValue::get(intrinsic->getType()));
            intrinsic->eraseFromParent();
        } else if (isa<CallBase>(instruction) && !intrinsic) {
            correct_call(cast<CallBase>(instruction));
        } else if (is_managed(function) && instruction.hasMetadataOtherThanDebugLoc()) {
            correct_access(instruction);
        }
    }
}

/* A call through a pointer may yet become a direct one. */
static bool may_collect(Function &function, FunctionAnalysisManager &analyses)
{
    bool is_called_at_safepoint = any_of(function.users(), [&](const User *user) {
        const auto *call = dyn_cast<CallBase>(user);
        return call && call->getCalledOperand() == &function && is_safepoint(*call);
    });
    if (is_called_at_safepoint || function.hasExactDefinition())
        return is_called_at_safepoint || has_safepoint(function);
    return !function.hasFnAttribute(LEAF) && !is_from_libc(function, function, analyses);
}

void remove_false_claims(Job &job)
{
    for (Function *function : job.functions)
        correct_body(*function);
    /* C++ may give a `const` variable a GC pointer at run time, and its type need not show that. */
    for (GlobalVariable &global : job.module.globals()) {
        if (global.isDeclaration())
            global.setConstant(false);
    }
    for (Function &function : job.module) {
        if (function.isIntrinsic() ||
            (!function.isDeclaration() && progress_of(function) != Progress::NEW))
            continue;
        bool collects = may_collect(function, job.analyses);
        function.setAttributes(true_attributes(function.getContext(), function.getAttributes(),
                                               function.getReturnType(),
                                               function.getFunctionType()->params(), collects));
        /* LLVM would give it libc's attributes again. */
        if (collects && is_from_libc(function, function, job.analyses))
            function.addFnAttr(Attribute::NoBuiltin);
        /* LLVM works these out again, from a body that now has placeholders. */
        if (!function.isDeclaration()) {
            function.removeFnAttr(Attribute::Memory);
            function.removeFnAttr(Attribute::Speculatable);
        }
    }
}

} // namespace stackmap
