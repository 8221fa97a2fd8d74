#include "pass/emit/emit.h"

#include "pass/lower/lower.h"

#include <llvm/IR/Statepoint.h>

namespace stackmap
{

const Emitter &emitter_for(const Triple &triple)
{
    return triple.isOSBinFormatCOFF()    ? COFF_EMITTER
           : triple.isOSBinFormatMachO() ? MACH_O_EMITTER
                                         : ELF_EMITTER;
}

/* Mach-O's are "segment,section,attributes", and one of LLVM's linkers leaves out the segment. */
bool names_section(StringRef name, StringRef section)
{
    auto bare = [](StringRef text) {
        return text.contains(',') ? text.split(',').second.split(',').first : text;
    };
    return bare(name) == bare(section);
}

/* A list of globals that is tied to its variable must come and go with that. */
static const GlobalValue &leader_of(const GlobalObject &member)
{
    const MDNode *tie = member.getMetadata(LLVMContext::MD_associated);
    const auto *leader =
        tie ? mdconst::dyn_extract_or_null<GlobalValue>(tie->getOperand(0)) : nullptr;
    return leader ? *leader : member;
}

/* The linker may drop the group, and what has no name outside it would go too. */
void take_local_members_out(const Comdat *group)
{
    if (!group)
        return;
    for (GlobalObject *member : to_vector(group->getUsers())) {
        const GlobalValue &leader = leader_of(*member);
        if (leader.hasLocalLinkage() && leader.getName() != group->getName())
            member->setComdat(nullptr);
    }
}

/*
 * Only ELF's linkers take a second name for the same code as the weak one. Variadic arguments can
 * be passed on only by a jump; without one, the library must tell the copies' records apart.
 */
Function &leave_jump_behind(Function &weak)
{
    bool can_jump = Target(*weak.getParent()).can_forward_by_jump(weak);
    if (weak.isVarArg() && !can_jump)
        return weak;
    Function &body = move_to_local_body(weak);
    take_local_members_out(weak.getComdat());
    if (weak.isVarArg() || (can_jump && !weak.getAttributes().hasAttrSomewhere(Attribute::ByVal)))
        cast<CallInst>(weak.front().front()).setTailCallKind(CallInst::TCK_MustTail);
    else if (pops_arguments(weak.getCallingConv()))
        weak.addFnAttr("frame-pointer", "all");
    return body;
}

static bool has_statepoint(const Function &function)
{
    return any_of(instructions(function),
                  [](const Instruction &one) { return isa<GCStatepointInst>(one); });
}

/* LLVM neither splits nor outlines a function that has a named section. */
static void finish(Function &written, const Emitter &emitter, bool is_for_jit)
{
    /* Inlined by a later optimiser, it would bring casts that nothing keeps in place. */
    written.removeFnAttr(Attribute::AlwaysInline);
    written.addFnAttr(Attribute::NoInline);
    set_progress(written, Progress::FINISHED);
    bool has_records = has_statepoint(written);
    Function &function = !is_for_jit && written.isWeakForLinker() && has_records
                             ? emitter.give_local_symbol(written)
                             : written;
    if (has_own_section(function))
        return;
    function.setSection(emitter.managed_section);
    if (is_for_jit) /* That keeps the section in one piece. */
        function.setComdat(nullptr);
    else
        emitter.group(function, has_records);
}

void emit(Job &job)
{
    Module &module = job.module;
    const Emitter &emitter = emitter_for(Triple(module.getTargetTriple()));
    for (Function *function : job.functions)
        finish(*function, emitter, job.settings.is_for_jit);
    for (Function &function : module) {
        if (is_managed(function) &&
            (function.isDeclaration() || progress_of(function) == Progress::FINISHED))
            function.setGC(LLVM_STRATEGY.str());
    }
    if (job.functions.empty() || job.settings.is_for_jit)
        return;
    std::string assembly = emitter.keep_map(any_of(module, has_statepoint));
    if (!StringRef(module.getModuleInlineAsm()).contains(assembly))
        module.appendModuleInlineAsm(assembly);
}

} // namespace stackmap
