/* ELF's loaded headers name no sections, so notes say where they are. */
#include "format/pass_output.h"
#include "pass/emit/emit.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <mutex>

namespace stackmap
{

/* The shared name becomes an alias. */
static Function &leave_alias_behind(Function &function)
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
    take_local_members_out(function.getComdat());
    return function;
}

/*
 * The map must lead to no code that the linker drops with another's group, as it would an inline
 * variable's initialiser. A group for each function lets the linker drop dead ones singly.
 */
static void group_for_elf(Function &function, bool has_records)
{
    const Comdat *group = function.getComdat();
    if (has_records && function.hasLocalLinkage() && group &&
        group->getSelectionKind() != Comdat::NoDeduplicate) {
        take_local_members_out(group);
        function.setComdat(nullptr);
    }
    if (!function.hasComdat() && function.hasName() && !function.hasPrivateLinkage() &&
        !function.isDeclarationForLinker() &&
        !function.getParent()->getComdatSymbolTable().count(function.getName())) {
        function.setComdat(function.getParent()->getOrInsertComdat(function.getName()));
        function.getComdat()->setSelectionKind(Comdat::NoDeduplicate);
    }
}

static void tie_for_elf(GlobalVariable &list, GlobalVariable &variable)
{
    list.setComdat(variable.getComdat());
    /* LTO would keep the shell of a private list whose group it drops, and then reject that. */
    if (variable.hasComdat() && variable.isWeakForLinker()) {
        list.setName(variable.getName() + ".stackmap.globals");
        list.setLinkage(GlobalValue::WeakODRLinkage);
        list.setVisibility(GlobalValue::HiddenVisibility);
    }
    list.setMetadata(LLVMContext::MD_associated,
                     MDNode::get(list.getContext(), ValueAsMetadata::get(&variable)));
}

/* The retained word keeps the section's bounds defined, even if every function is dropped. */
static std::string keep_elf_map(bool has_records)
{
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
    if (!has_records)
        assembly += (".pushsection .llvm_stackmaps\n" + EMPTY_MAP + ".popsection\n").str();
    return assembly;
}

/*
 * gold knows no tie between a list and its variable, and would drop them all,
 * unless something names the section's __start_ symbol. That makes GNU ld keep every variable,
 * unless the symbol is our own.
 */
static std::string keep_elf_lists()
{
    std::string assembly;
    raw_string_ostream(assembly) << ".ifndef __start_" SM_GLOBALS_SECTION "\n"
                                    ".pushsection " SM_GLOBALS_NOTE_SECTION ",\"aR\",%note\n"
                                    ".p2align 2\n"
                                    ".weak __start_" SM_GLOBALS_SECTION "\n"
                                    ".hidden __start_" SM_GLOBALS_SECTION "\n"
                                    "__start_" SM_GLOBALS_SECTION ":\n"
                                    ".reloc ., BFD_RELOC_NONE, __start_" SM_GLOBALS_SECTION "\n"
                                 << ".long " << sizeof SM_NOTE_OWNER << ", 0, "
                                 << SM_GLOBALS_NOTE_TYPE << "\n"
                                 << ".asciz \"" SM_NOTE_OWNER "\"\n"
                                    ".p2align 2\n"
                                    ".popsection\n"
                                    ".endif\n";
    return assembly;
}

const Emitter ELF_EMITTER = {SM_MANAGED_SECTION, SM_GLOBALS_SECTION, ".llvm_stackmaps",
                             ".eh_frame",        leave_alias_behind, group_for_elf,
                             tie_for_elf,        keep_elf_map,       keep_elf_lists};

static std::mutex targets_lock;
static std::map<const llvm::Target *, llvm::Target> unchanged_targets;

static AsmPrinter *create_printer(TargetMachine &machine, std::unique_ptr<MCStreamer> &&streamer)
{
    if (machine.getTargetTriple().isOSBinFormatELF())
        streamer->getContext().getELFSection(ELF_EMITTER.map_section, ELF::SHT_PROGBITS,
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
        if (!is_contained(ArrayRef<StringRef>({"x86-64", "aarch64", "riscv64"}), target.getName()))
            continue;
        unchanged_targets.try_emplace(&target, target);
        TargetRegistry::RegisterAsmPrinter(const_cast<llvm::Target &>(target), create_printer);
    }
}

} // namespace stackmap
