/* Sees to it that the code generator makes a frame that a scan can read. */
#include "pass/lower/lower.h"

#include <llvm/IR/InlineAsm.h>

namespace stackmap
{

static void add_assembly(IRBuilder<> &builder, StringRef text)
{
    builder.CreateCall(
        InlineAsm::get(FunctionType::get(builder.getVoidTy(), false), text, "", true));
}

/* In a stub that only calls C, few enough registers are saved that LLVM places them rightly. */
Function &split_off_saving_stub(Function &function, const Target &target)
{
    if (!target.faults.misplaces_saves_of_preserve_all ||
        function.getCallingConv() != CallingConv::PreserveAll ||
        none_of(instructions(function), needs_record) || any_of(instructions(function), is_jump))
        return function;
    Function &body = move_to_local_body(function);
    body.setCallingConv(CallingConv::C);
    cast<CallInst>(function.front().front()).setCallingConv(CallingConv::C);
    return body;
}

static bool makes_call(const Function &function, function_ref<bool(const CallBase &)> is_wanted)
{
    return any_of(instructions(function), [&](const Instruction &instruction) {
        const auto *call = dyn_cast<CallBase>(&instruction);
        return call && !is_jump(*call) && is_wanted(*call);
    });
}

static bool pops(const CallBase &call)
{
    return pops_arguments(call.getCallingConv());
}

bool must_lack_frame_pointer(const Function &function, const Target &target)
{
    return target.faults.omits_room_for_growing_jump && target.has_growing_jump(function);
}

/*
 * Offsets from the stack pointer leave out an async context, and arguments that a callee has just
 * popped. The frame's size, from which a scan finds that pointer, leaves out SVE objects.
 */
bool needs_slots_counted_from_frame(const Function &function, const Target &target)
{
    auto may_pop = [](const CallBase &call) {
        return pops(call) || call.getCallingConv() == CallingConv::Fast;
    };
    auto pops_some = [&](const CallBase &call) { return pops(call) && target.stack_words(call); };
    if (must_lack_frame_pointer(function, target))
        return false;
    return (target.faults.misplaces_roots_in_async_frame &&
            function.getAttributes().hasAttrSomewhere(Attribute::SwiftAsync)) ||
           (target.faults.spills_before_undoing_pop && makes_call(function, pops_some)) ||
           (may_use_scalable_vectors(function) && makes_call(function, may_pop));
}

/* LLVM cannot count from the stack pointer in a frame whose size it does not know. */
static void add_variable_alloca(Function &function)
{
    IRBuilder<> builder(start_of(function));
    Value *unknown_zero = opaque_copy(builder, builder.getInt64(0));
    anchor(builder, builder.CreateAlloca(builder.getInt8Ty(), unknown_zero));
}

/*
 * Apple's compact form is wrong for a frame that keeps room for a tail call, and a JIT cannot hand
 * it over. LLVM gives up on that form at any directive that it does not expect, such as this no-op.
 */
static void keep_dwarf_unwind_data(Function &function)
{
    IRBuilder<> builder(start_of(function));
    add_assembly(builder, ".cfi_escape 0");
    function.setUWTableKind(UWTableKind::Async);
}

static bool has_stack_probes(const Function &function)
{
    return function.hasFnAttribute("probe-stack");
}

/* A scan must step through C frames too, though a callee's jump may move the stack pointer. */
void shape_any_frame(Function &function, const Target &target)
{
    if (!function.hasUWTable())
        function.setUWTableKind(UWTableKind::Default);
    if (target.has_compact_unwind &&
        (is_managed(function) || pops_arguments(function.getCallingConv())))
        keep_dwarf_unwind_data(function);
    if ((!is_managed(function) && makes_call(function, pops)) ||
        (target.faults.misdescribes_probed_frame && has_stack_probes(function)))
        function.addFnAttr("frame-pointer", "all");
}

/* Windows would unwind by running the epilogue, as if the callee had popped its arguments. */
static void part_calls_from_epilogue(Function &function)
{
    for (CallInst *call : find_all<CallInst>(function, pops)) {
        IRBuilder<> builder(call->getNextNode());
        if (!is_jump(*call))
            add_assembly(builder, "nop");
    }
}

/* An async callee tags the frame pointer that it saves, so that register must hold no root. */
void shape_frame(Function &function, const Target &target)
{
    bool has_popping_call = makes_call(function, pops);
    if (must_lack_frame_pointer(function, target))
        function.addFnAttr("frame-pointer", "none");
    else if (has_popping_call || may_use_scalable_vectors(function) || has_register_roots())
        function.addFnAttr("frame-pointer", "all");
    if ((has_popping_call || must_lack_frame_pointer(function, target)) &&
        !is_over_aligned(function))
        function.addFnAttr("no-realign-stack");
    if (needs_slots_counted_from_frame(function, target) && !has_variable_alloca(function))
        add_variable_alloca(function);
    if (target.faults.omits_nop_before_epilogue)
        part_calls_from_epilogue(function);
}

/*
 * An odd number of saved registers leaves a gap, which goes to the first slot that fits. A record's
 * offset for that one would leave out the SVE objects below it.
 */
void fill_gap_among_saves(Function &function)
{
    AllocaInst *first = add_alloca(function, Type::getInt64Ty(function.getContext()));
    IRBuilder<> builder(start_of(function));
    anchor(builder, first);
}

/*
 * Without optimisation, a block whose branch the code generator folds away is kept, with wrong
 * unwind data. The generator works on one block at a time, so a branch on its own is never folded.
 */
void keep_branches_from_folding(Function &function)
{
    for (BasicBlock &block : make_early_inc_range(function)) {
        Instruction *branch = block.getTerminator();
        if (isa<BranchInst, SwitchInst>(branch) && branch->getNumSuccessors() > 1)
            block.splitBasicBlock(branch);
    }
}

/*
 * A debug value that comes first in a landing pad is put before the pad's label. The copies for its
 * phis then go there too, and never run. So something else comes first.
 */
void keep_debug_values_behind_labels(Function &function)
{
    for (BasicBlock &block : function) {
        if (!function.getSubprogram() || !block.isLandingPad() || block.phis().empty())
            continue;
        IRBuilder<> builder(&block, block.getFirstInsertionPt());
        add_assembly(builder, "");
    }
}

} // namespace stackmap
