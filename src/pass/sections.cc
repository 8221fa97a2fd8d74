/* Sees to it that the linked file has the map, and shows which of its code is managed. */
#include "pass/steps.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

namespace stackmap
{

/*
 * LLVM neither splits nor outlines a function that has a named section. A group for each function
 * lets the linker drop dead ones singly. A JIT needs no groups, and keeps one section together.
 */
void place_in_managed_section(Function &function, bool is_for_jit)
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
void add_note(Module &module)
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

static std::mutex targets_lock;
static std::map<const Target *, Target> unchanged_targets;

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
    for (const Target &target : TargetRegistry::targets()) {
        if (StringRef(target.getName()) != "x86-64" && StringRef(target.getName()) != "aarch64")
            continue;
        unchanged_targets.try_emplace(&target, target);
        TargetRegistry::RegisterAsmPrinter(const_cast<Target &>(target), create_printer);
    }
}

} // namespace stackmap
