/* An image's own headers give the bounds of a section whose name has at most 8 letters. */
#include "format/pass_output.h"
#include "pass/emit/emit.h"

#include <llvm/Support/FormatVariadic.h>

namespace stackmap
{

/* lld-link folds and drops only grouped code, and the map must lead to none that has gone. */
static void group_for_coff(Function &function, bool has_records)
{
    const Comdat *group = function.getComdat();
    if (!has_records || !group)
        return;
    if (group->getName() != function.getName())
        return function.setComdat(nullptr);
    for (GlobalObject *member : to_vector(group->getUsers()))
        member->setComdat(nullptr);
}

/* COFF has no such tie, so every list stays, and its variable must. */
static void tie_for_coff(GlobalVariable &, GlobalVariable &variable)
{
    if (variable.hasLocalLinkage())
        take_local_members_out(variable.getComdat());
}

/* GNU ld drops a section that nothing refers to, but keeps all unwind data. */
static std::string keep_coff_section(StringRef name, StringRef flags, StringRef contents)
{
    return formatv(".ifndef .Lkept{0}\n.section {0},\"{1}\"\n.p2align 3\n.Lkept{0}:\n{2}"
                   ".section " SM_COFF_KEEPER_SECTION ",\"dr\"\n.p2align 2\n.rva .Lkept{0}\n"
                   ".text\n.endif\n",
                   name, flags, contents);
}

static std::string keep_coff_map(bool has_records)
{
    return keep_coff_section(COFF_EMITTER.map_section, "dr", has_records ? "" : EMPTY_MAP);
}

static std::string keep_coff_lists()
{
    return keep_coff_section(SM_COFF_GLOBALS_SECTION, "dw", "");
}

const Emitter COFF_EMITTER = {
    SM_COFF_MANAGED_SECTION, SM_COFF_GLOBALS_SECTION, ".llvm_stackmaps", ".pdata",
    leave_jump_behind,       group_for_coff,          tie_for_coff,      keep_coff_map,
    keep_coff_lists};

} // namespace stackmap
