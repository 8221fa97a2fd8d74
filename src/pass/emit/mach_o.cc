/* An image's own header gives each section's bounds. Mach-O has no groups. */
#include "format/pass_output.h"
#include "pass/emit/emit.h"

namespace stackmap
{

static void group_for_mach_o(Function &, bool)
{
}

/* The section's `live_support` does it. */
static void tie_for_mach_o(GlobalVariable &, GlobalVariable &)
{
}

/*
 * Nothing refers to a map, so -dead_strip would drop it. And to an empty __text, ld64.lld gives a
 * row of unwind data that hides the next function's.
 */
static std::string keep_mach_o_map(bool has_records)
{
    std::string assembly = ".pushsection __TEXT,__text\n.p2align 2\n.long 0\n.popsection\n";
    if (has_records)
        return assembly + ".no_dead_strip __LLVM_StackMaps\n";
    return (assembly + ".ifndef ___stackmap_empty\n.pushsection " + MACH_O_EMITTER.map_section +
            "\n.p2align 3\n.no_dead_strip ___stackmap_empty\n___stackmap_empty:\n" + EMPTY_MAP +
            ".popsection\n.endif\n")
        .str();
}

static std::string keep_mach_o_lists()
{
    return "";
}

const Emitter MACH_O_EMITTER = {"__TEXT," SM_MACH_O_MANAGED_SECTION ",regular,pure_instructions",
                                "__DATA," SM_MACH_O_GLOBALS_SECTION ",regular,live_support",
                                "__LLVM_STACKMAPS,__llvm_stackmaps",
                                "__TEXT,__eh_frame",
                                leave_jump_behind,
                                group_for_mach_o,
                                tie_for_mach_o,
                                keep_mach_o_map,
                                keep_mach_o_lists};

} // namespace stackmap
