#include "format/pass_output.h"
#include "pass/emit.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/IR/Statepoint.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <mutex>

namespace stackmap
{

static bool has_statepoint(const Function &function)
{
    return any_of(instructions(function),
                  [](const Instruction &one) { return isa<GCStatepointInst>(one); });
}

/*
 * A record names its function's symbol, so the records of a copy that the linker does not choose
 * would be aimed at other code. Each copy gets a local symbol, and the shared name is its alias.
 */
static void keep_records_with_own_copy(Function &function)
{
    auto *shared = GlobalAlias::create(function.getValueType(), function.getAddressSpace(),
                                       function.getLinkage(), "", function.getParent());
    shared->takeName(&function);
    shared->setVisibility(function.getVisibility());
    shared->setUnnamedAddr(function.getUnnamedAddr());
    shared->setDSOLocal(function.isDSOLocal());
    function.replaceUsesWithIf(
        shared, [](const Use &use) { return !isa<GlobalAlias, BlockAddress>(use.getUser()); });
    shared->setAliasee(&function);
    function.setName(shared->getName() + ".copy");
    function.setLinkage(GlobalValue::InternalLinkage);
    /* The linker may drop the group, so what has no name outside it leaves it too. */
    if (const Comdat *group = function.getComdat()) {
        for (GlobalObject *member : to_vector(group->getUsers())) {
            if (member->hasLocalLinkage())
                member->setComdat(nullptr);
        }
    }
}

/*
 * LLVM neither splits nor outlines a function that has a named section. A group for each function
 * lets the linker drop dead ones singly. A JIT needs no groups, and keeps one section together.
 */
static void place_in_managed_section(Function &function, bool is_for_jit)
{
    function.setSection(SM_MANAGED_SECTION);
    if (is_for_jit) {
        function.setComdat(nullptr);
    } else if (!function.hasComdat() && function.hasName() && !function.hasPrivateLinkage() &&
               !function.isDeclarationForLinker() &&
               !function.getParent()->getComdatSymbolTable().count(function.getName())) {
        function.setComdat(function.getParent()->getOrInsertComdat(function.getName()));
        function.getComdat()->setSelectionKind(Comdat::NoDeduplicate);
    }
}

/* The retained word keeps the section's bounds defined, even if every function is dropped. */
static void add_note(Module &module)
{
    if (StringRef(module.getModuleInlineAsm()).contains(SM_PASS_NOTE_SECTION))
        return;
    std::string assembly;
    raw_string_ostream(assembly) << ".pushsection " SM_MANAGED_SECTION
                                    ",\"axR\",%progbits,unique,2000000000\n"
                                    ".p2align 2\n"
                                    ".long 0\n"
                                    ".popsection\n"
                                    ".pushsection .llvm_stackmaps\n"
                                    ".p2align 3\n"
                                    "1:\n"
                                    ".popsection\n"
                                    ".hidden __start_" SM_MANAGED_SECTION "\n"
                                    ".hidden __stop_" SM_MANAGED_SECTION "\n"
                                    ".pushsection " SM_PASS_NOTE_SECTION ",\"aR\",%note\n"
                                    ".p2align 2\n"
                                 << ".long " << sizeof SM_NOTE_OWNER << ", " << SM_PASS_NOTE_SIZE
                                 << ", " << SM_PASS_NOTE_TYPE << "\n"
                                 << ".asciz \"" SM_NOTE_OWNER "\"\n"
                                    ".p2align 2\n"
                                    ".quad __start_" SM_MANAGED_SECTION
                                    " - ., __stop_" SM_MANAGED_SECTION " - ., 1b - .\n"
                                    ".popsection\n";
    module.appendModuleInlineAsm(assembly);
}

/* LLVM writes no map for a module whose calls are all leaves, and that would look like a lost one.
 */
static void add_empty_map(Module &module)
{
    module.appendModuleInlineAsm(".pushsection .llvm_stackmaps\n"
                                 ".p2align 3\n"
                                 ".long 3, 0, 0, 0\n"
                                 ".popsection\n");
}

void emit(Job &job)
{
    bool is_for_jit = job.settings.is_for_jit;
    for (Function *function : job.functions) {
        if (!is_for_jit && function->isWeakForLinker() && has_statepoint(*function))
            keep_records_with_own_copy(*function);
        if (!has_own_section(*function))
            place_in_managed_section(*function, is_for_jit);
        /* Inlined by a later optimiser, it would bring casts that nothing keeps in place. */
        function->removeFnAttr(Attribute::AlwaysInline);
        function->addFnAttr(Attribute::NoInline);
        set_progress(*function, Progress::FINISHED);
    }
    for (Function &function : job.module) {
        if (is_managed(function) &&
            (function.isDeclaration() || progress_of(function) == Progress::FINISHED))
            function.setGC(LLVM_STRATEGY.str());
    }
    if (job.functions.empty() || is_for_jit)
        return;
    add_note(job.module);
    if (none_of(job.module, has_statepoint))
        add_empty_map(job.module);
}

static std::mutex targets_lock;
static std::map<const llvm::Target *, llvm::Target> unchanged_targets;

static AsmPrinter *create_printer(TargetMachine &machine, std::unique_ptr<MCStreamer> &&streamer)
{
    if (machine.getTargetTriple().isOSBinFormatELF())
        streamer->getContext().getELFSection(MAP_SECTION, ELF::SHT_PROGBITS,
                                             ELF::SHF_ALLOC | ELF::SHF_WRITE | ELF::SHF_GNU_RETAIN);
    std::lock_guard<std::mutex> hold(targets_lock);
    return unchanged_targets.at(&machine.getTarget())
        .createAsmPrinter(machine, std::move(streamer));
}

/*
 * Does what smprep would. Neither IR nor assembly can change the section's flags, so this hooks
 * the creation of each target's code printer, and makes the section before LLVM does.
 */
void make_maps_writable()
{
    std::lock_guard<std::mutex> hold(targets_lock);
    for (const llvm::Target &target : TargetRegistry::targets()) {
        if (StringRef(target.getName()) != "x86-64" && StringRef(target.getName()) != "aarch64")
            continue;
        unchanged_targets.try_emplace(&target, target);
        TargetRegistry::RegisterAsmPrinter(const_cast<llvm::Target &>(target), create_printer);
    }
}

} // namespace stackmap
