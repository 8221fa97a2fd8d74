/* Sees to it that the linked file has the map, and shows which of its code is managed. */
#ifndef SM_PASS_EMIT_H
#define SM_PASS_EMIT_H

#include "pass/job.h"

namespace stackmap
{

/* All that is particular to one object format. A JIT needs only the sections. */
struct Emitter {
    StringLiteral managed_section, globals_section, map_section, unwind_section;

    /*
     * A record names its function's symbol, so the records of a copy that the linker does not
     * choose would be aimed at other code. This gives a weak function's code a local symbol.
     */
    Function &(*give_local_symbol)(Function &weak);

    /* Decides what the linker keeps or drops together with a managed function. */
    void (*group)(Function &function, bool has_records);

    /* Keeps the list of a variable's runs for as long as the variable is kept. */
    void (*tie_list)(GlobalVariable &list, GlobalVariable &variable);

    /* Assembly that keeps the map and the lists, and tells the library where they are. */
    std::string (*keep_map)(bool has_records);
    std::string (*keep_lists)();
};

extern const Emitter ELF_EMITTER, COFF_EMITTER, MACH_O_EMITTER;

const Emitter &emitter_for(const Triple &triple);

/* Whether a linker's name is that of one of an emitter's sections, which may have attributes. */
bool names_section(StringRef name, StringRef section);

void emit(Job &job);

/* For the emitters. */
void take_local_members_out(const Comdat *group);
Function &leave_jump_behind(Function &weak);

/* LLVM writes no map for a module whose calls are all leaves, which would look like a lost one. */
constexpr StringLiteral EMPTY_MAP = ".long 3, 0, 0, 0\n";

/* For every ELF object that this process writes from now on. */
void make_maps_writable();

} // namespace stackmap

#endif
