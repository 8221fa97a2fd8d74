#include "pass/optimiser.h"

#include "pass/ir/placeholders.h"

namespace stackmap
{

constexpr StringLiteral NON_INTEGRAL = "ni:1", ADDED_NON_INTEGRAL = "stackmap.non_integral";
constexpr StringLiteral SHIELDED = "stackmap-shielded", HAD_C_CONVENTION = "stackmap-ccc";

/* These cannot stand beside `optnone`. */
constexpr Attribute::AttrKind SIZE_WISHES[] = {Attribute::OptimizeForSize, Attribute::MinSize};

void shield_finished_functions(Module &module)
{
    for (Function &function : module) {
        if (function.isDeclaration() || progress_of(function) != Progress::FINISHED ||
            function.hasOptNone())
            continue;
        std::string wishes;
        for (Attribute::AttrKind wish : SIZE_WISHES) {
            wishes += function.hasFnAttribute(wish) ? Attribute::getNameFromAttrKind(wish) : "";
            function.removeFnAttr(wish);
        }
        function.addFnAttr(SHIELDED, wishes);
        function.addFnAttr(Attribute::NoInline);
        function.addFnAttr(Attribute::OptimizeNone);
    }
}

static void unshield(Function &function)
{
    StringRef wishes = function.getFnAttribute(SHIELDED).getValueAsString();
    function.removeFnAttr(Attribute::OptimizeNone);
    function.removeFnAttr(SHIELDED);
    for (Attribute::AttrKind wish : SIZE_WISHES) {
        if (wishes.contains(Attribute::getNameFromAttrKind(wish)))
            function.addFnAttr(wish);
    }
}

/* LLVM turns no non-integral pointer into an integer. */
void begin_optimising(Job &job)
{
    Module &module = job.module;
    for (Function *function : job.functions) {
        if (function->getCallingConv() == CallingConv::C)
            function->addFnAttr(HAD_C_CONVENTION);
    }
    /* A thin link lends the polls of other modules, and takes them back before they are inlined. */
    for (Function &function : module) {
        if (function.hasAvailableExternallyLinkage() &&
            any_of(function.users(), [](const User *user) {
                return isa<Instruction>(user) && is_poll(*cast<Instruction>(user));
            }))
            function.setLinkage(GlobalValue::InternalLinkage);
    }
    if (module.getDataLayout().isNonIntegralAddressSpace(GC_ADDRESS_SPACE))
        return;
    module.setDataLayout(module.getDataLayoutStr() + "-" + NON_INTEGRAL.str());
    module.getOrInsertNamedMetadata(ADDED_NON_INTEGRAL);
}

/* A linker and a code generator each want the target's own layout. */
void pause_optimising(Job &job)
{
    Module &module = job.module;
    NamedMDNode *added = module.getNamedMetadata(ADDED_NON_INTEGRAL);
    StringRef layout = module.getDataLayoutStr();
    if (added && layout.consume_back(NON_INTEGRAL))
        module.setDataLayout(layout.rtrim('-').str());
    if (added)
        added->eraseFromParent();
}

/*
 * The optimiser makes local functions fastcc. That gains nothing on these CPUs, and a jump cannot
 * go from one convention to another.
 */
static void restore_convention(Function &function)
{
    function.removeFnAttr(HAD_C_CONVENTION);
    if (function.getCallingConv() != CallingConv::Fast)
        return;
    function.setCallingConv(CallingConv::C);
    for (User *user : function.users()) {
        if (auto *call = dyn_cast<CallBase>(user); call && call->getCalledOperand() == &function)
            call->setCallingConv(CallingConv::C);
    }
}

void end_optimising(Job &job)
{
    pause_optimising(job);
    for (Function &function : job.module) {
        if (function.hasFnAttribute(SHIELDED))
            unshield(function);
        if (function.hasFnAttribute(HAD_C_CONVENTION))
            restore_convention(function);
    }
}

} // namespace stackmap
